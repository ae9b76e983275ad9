import { codeOf, messageOf } from '#libs/runtime';
import { Terminal } from './core/output/terminal';
import { run } from './core/program';

// A reader that leaves early, as `head` does, is no reason to stop: `drover up` has a cluster to look after.
process.stderr.on('error', () => undefined);
process.stdout.on('error', (error) => {
  if (codeOf(error) === 'EPIPE' || process.exitCode) return;
  process.stderr.write(`error: Cannot write the output: ${messageOf(error)}\n`);
  process.exitCode = 1;
});

const flush = (stream: NodeJS.WriteStream): Promise<unknown> =>
  new Promise((resolve) => stream.write('', () => setImmediate(resolve)));

void run(process.argv.slice(2), new Terminal(process.stdout, process.stderr, process.env)).then(async (status) => {
  await Promise.all([flush(process.stdout), flush(process.stderr)]);
  // Services leave handles open, which would keep the process alive.
  process.exit(status || process.exitCode);
});
