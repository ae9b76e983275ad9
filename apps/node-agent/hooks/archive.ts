import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { pack } from 'tar-stream';

/** Contents by path. Null stands for a folder, which is needed only where it may be empty. */
export type Files = ReadonlyMap<string, string | null>;

export const compress = promisify(gzip);

/** The same files give the same bytes. */
export async function archiveOf(files: Files, mode: number): Promise<Buffer> {
  const tar = pack();
  const mtime = new Date(0);
  for (const [name, content] of files) {
    if (content === null) tar.entry({ name, mtime, mode: 0o700, type: 'directory' });
    else tar.entry({ name, mtime, mode }, content);
  }
  tar.finalize();
  return compress(await buffer(tar));
}
