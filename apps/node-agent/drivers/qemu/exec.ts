import { z } from 'zod';
import { Failure } from '#libs/runtime';
import type { ExecResult, Script } from '../driver';

const MAX_OUTPUT_BYTES = 256 << 10;

const NO_SUCH_PROGRAM = 'drover: no such program';

/**
 * Runs its arguments as a command, and cuts both streams one byte past the limit. That must happen in the guest: its
 * agent would gather 16 MiB of each and copy them several times, which gets it killed in a small guest.
 *
 * Descriptors 3 and 4 are the real streams, 5 carries the exit status out of the pipelines, and 6 carries the command's
 * errors. The shell's own remarks, such as "Killed", are dropped.
 */
const CAPPED = `
  command -v -- "$1" >/dev/null || { printf '${NO_SUCH_PROGRAM}' >&2; exit 127; }
  cap() { head -c ${MAX_OUTPUT_BYTES + 1}; exec cat >/dev/null; }
  exec 3>&1 4>&2 2>/dev/null
  exit $({ { { (exec "$@" 2>&6 3>&- 4>&- 5>&- 6>&-); echo $? >&5; } | cap >&3; } 6>&1 | cap >&4; } 5>&1)
`;

export const execRequest = (command: readonly string[]): object => ({
  path: '/bin/sh',
  arg: ['-c', CAPPED, 'sh', ...command],
  'capture-output': true,
});

export const scriptRequest = ({ script, args, input }: Script): object => ({
  path: '/bin/sh',
  arg: ['-c', script, 'sh', ...args],
  ...(input.length > 0 && { 'input-data': input.toString('base64') }),
  'capture-output': true,
});

const stream = z
  .string()
  .default('')
  .transform((text) => Buffer.from(text, 'base64'));

export const execStatusSchema = z.object({
  exited: z.boolean(),
  exitcode: z.int().optional(),
  signal: z.int().default(0),
  'out-data': stream,
  'err-data': stream,
});

export function resultOf(program: string, status: z.infer<typeof execStatusSchema>): ExecResult {
  const { 'out-data': stdout, 'err-data': stderr, exitcode: exitCode = 128 + status.signal } = status;
  if (exitCode === 127 && stderr.toString() === NO_SUCH_PROGRAM) {
    throw new Failure(`The guest has no program ${JSON.stringify(program)}.`);
  }
  return {
    exitCode,
    stdout: stdout.subarray(0, MAX_OUTPUT_BYTES),
    stderr: stderr.subarray(0, MAX_OUTPUT_BYTES),
    truncated: Math.max(stdout.length, stderr.length) > MAX_OUTPUT_BYTES,
  };
}
