/** Gives a function that runs `work` once the I/O that is already waiting has been read, however often it is called. */
export function soon(work: () => void): () => void {
  let scheduled = false;
  return () => {
    if (scheduled) return;
    scheduled = true;
    setImmediate(() => {
      scheduled = false;
      work();
    });
  };
}
