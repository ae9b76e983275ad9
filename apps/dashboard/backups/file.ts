// A link cannot carry the token, so the page takes in all of a file before the browser saves it.
import { bytes } from '#libs/notation';

const MOST_BYTES = 2 ** 30;
const TAR_MARK = { offset: 257, text: 'ustar' };

/** The answer does not say whether the path was a folder, so the name goes by what came. */
async function nameFor(path: string, data: Blob): Promise<string> {
  const name = path.split('/').findLast(Boolean) ?? 'root';
  const { offset, text } = TAR_MARK;
  const isTar = (await data.slice(offset, offset + text.length).text()) === text;
  return isTar && !/.\.(tar|ova)$/i.test(name) ? `${name}.tar` : name;
}

export async function fileFrom(
  path: string,
  chunks: AsyncIterable<Uint8Array>,
  onProgress: (receivedBytes: number) => void,
  mostBytes = MOST_BYTES,
): Promise<File> {
  const parts: Blob[] = [];
  let receivedBytes = 0;
  for await (const chunk of chunks) {
    receivedBytes += chunk.length;
    if (receivedBytes > mostBytes) throw new Error(`it is over ${bytes(mostBytes)}. Get it with \`drover backup get\``);
    parts.push(new Blob([chunk.slice()]));
    onProgress(receivedBytes);
  }
  return new File(parts, await nameFor(path, new Blob(parts)), { type: 'application/octet-stream' });
}
