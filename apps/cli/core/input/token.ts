import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';

/** A token is never an argument, which others on the machine could read. What is typed is not shown. */
export async function readToken(): Promise<string | undefined> {
  const { stdin, stderr } = process;
  if (stdin.isTTY) stderr.write('Token: ');
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: stdin, output, terminal: stdin.isTTY });
  try {
    for await (const line of lines) if (line.trim() !== '') return line.trim();
  } finally {
    lines.close();
    if (stdin.isTTY) stderr.write('\n');
  }
  return undefined;
}
