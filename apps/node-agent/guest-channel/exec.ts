import { z } from 'zod';
import { Failure } from '#libs/runtime';

export type ExecResult = Readonly<{ exitCode: number; stdout: Buffer; stderr: Buffer; truncated: boolean }>;

/** Lines for a guest's `/bin/sh`. Secrets go in `input`, since any user of the guest can see `args`. */
export type Script = Readonly<{ script: string; args: readonly string[]; input: Buffer }>;

/** The guest has an agent, which is set to run no commands. Its words fit in a health check's reason. */
export class ExecBlocked extends Failure {
  constructor() {
    super(
      'The guest agent blocks guest-exec, as it does by default on RHEL and its kin. Allow guest-exec and ' +
        'guest-exec-status in the guest (there, in /etc/sysconfig/qemu-ga), and restart qemu-guest-agent.',
    );
  }
}

const MAX_OUTPUT_BYTES = 256 << 10;

const NO_SUCH_PROGRAM = 'drover: no such program';

/**
 * Runs its arguments as a command, and cuts both streams one byte past the limit. That must happen in the guest: its
 * agent would gather 16 MiB of each and copy them several times, which gets it killed in a small guest.
 *
 * Descriptors 3 and 4 are the real streams, 5 carries the exit status out of the pipelines, and 6 carries the command's
 * errors. The shell's own remarks, such as "Killed", are dropped. Before the command comes the pid of its timer.
 */
const CAPPED = `
  trap "kill $1 2>/dev/null" EXIT; shift
  command -v -- "$1" >/dev/null || { printf '${NO_SUCH_PROGRAM}' >&2; exit 127; }
  cap() { head -c ${MAX_OUTPUT_BYTES + 1}; exec cat >/dev/null; }
  exec 3>&1 4>&2 2>/dev/null
  exit $({ { { (exec "$@" 2>&6 3>&- 4>&- 5>&- 6>&-); echo $? >&5; } | cap >&3; } 6>&1 | cap >&4; } 5>&1)
`;

/**
 * Becomes the script `$2` in a session of its own, and leaves a timer that kills that session after `$1` seconds.
 * The guest keeps the time, so the limit holds even if the guest is moved or its host's agent dies. A timer whose
 * parent has gone kills nothing, as that pid may be another's by then. Only some `sleep`s take fractions.
 */
const TIMED = `
  {
    trap 'kill $!; exit' TERM
    sleep "$1" & wait $! || { sleep $((\${1%.*} + 1)) & wait $!; }
    read -r _ _ _ parent _ </proc/self/stat && [ "$parent" = $$ ] || exit
    kill -s KILL -- -$$
    for stat in /proc/[0-9]*/stat; do
      read -r line <"$stat" && set -- \${line##*) } && [ "$4" = $$ ] && kill -s KILL "\${line%% *}"
    done
  } </dev/null >/dev/null 2>&1 &
  script=$2; shift 2
  command -v setsid >/dev/null && exec setsid /bin/sh -c "$script" sh $! "$@"
  exec /bin/sh -c "$script" sh $! "$@"
`;

/** Goes before a script, and makes the file `$1` its input. */
const FROM_FILE = 'exec <"$1"; rm -f "$1"; shift;';

/** A command's standard input. A file in the guest is removed as the command starts. */
export type ExecInput = Readonly<{ bytes?: Buffer; file?: string }>;

export function execRequest(command: readonly string[], timeoutMs: number, { bytes, file }: ExecInput = {}): object {
  const args = [String(timeoutMs / 1000), CAPPED, ...command];
  const input = bytes ?? Buffer.alloc(0);
  return file === undefined
    ? scriptRequest({ script: TIMED, args, input })
    : scriptRequest({ script: FROM_FILE + TIMED, args: [file, ...args], input });
}

export const programRequest = ([path, ...arg]: readonly string[]): object => ({ path, arg, 'capture-output': true });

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

/** As JSON carries it. */
export const encodeResult = ({ stdout, stderr, ...rest }: ExecResult): object => ({
  ...rest,
  stdout: stdout.toString('base64'),
  stderr: stderr.toString('base64'),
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
