let due: (() => void)[] = [];

/** One callback runs all that is due, so whatever they send leaves in one write to the socket. */
function runDue(): void {
  const works = due;
  due = [];
  for (const work of works) work();
}

/** Gives a function that runs `work` once the I/O that is already waiting has been read, however often it is called. */
export function coalesce(work: () => void): () => void {
  let scheduled = false;
  const run = (): void => {
    scheduled = false;
    work();
  };
  return () => {
    if (scheduled) return;
    scheduled = true;
    if (due.push(run) === 1) setImmediate(runDue);
  };
}
