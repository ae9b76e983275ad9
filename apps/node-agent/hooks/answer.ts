// Makes sense of what hook-tools/step printed, which is as untrusted as all else in a guest.
import type { HookOrder } from '#libs/control';
import { MAX_HOOK_OUTPUT_BYTES } from '#libs/domain';
import type { ExecResult } from '../guest-channel';
import { type Effects, readEffects } from './effects';

/** `isLast` says that its series has run long enough. */
export type Ending = Readonly<{
  error: string | null;
  printed: Buffer;
  effects?: Effects;
  isAbsent?: boolean;
  isLast?: boolean;
}>;

const STAGES = ['needs-tools', 'needs-charm', 'needs-context', 'running'] as const;

export type Answer = (typeof STAGES)[number] | Ending;

export const timeoutError = ({ timeoutMs }: HookOrder): string => `it did not end within ${timeoutMs / 1000} s`;

function errorOf(how: string, order: HookOrder): string | null | undefined {
  switch (how) {
    case '0':
    case 'absent':
      return null;
    case 'not-executable':
      return 'its file in the charm is not executable';
    case 'late':
      return timeoutError(order);
    case 'cut-off':
      return 'it was cut off, as by a restart of the guest';
    case 'abandoned':
      return 'the debug session ended before the hook did';
    default:
      return /^[1-9]\d{0,2}$/.test(how) ? `it exited ${how}` : undefined;
  }
}

/** Gives nothing for what is no answer. */
export function readAnswer({ exitCode, stdout, stderr }: ExecResult, order: HookOrder): Answer | undefined {
  const lineEnd = stdout.indexOf('\n');
  const [hook, stage, how = '', last] = stdout.toString('utf8', 0, Math.max(lineEnd, 0)).split(' ');
  if (exitCode !== 0 || hook !== order.hook) return undefined;
  if (stage !== 'ended') return STAGES.find((known) => known === stage);

  const error = errorOf(how, order);
  if (error === undefined) return undefined;
  // What follows the supervisor's last line came from daemons.
  const end = stderr.lastIndexOf(`drover: end of ${order.hook}\n`);
  const printed = stderr.subarray(0, end < 0 ? undefined : end).subarray(-MAX_HOOK_OUTPUT_BYTES);
  if (error !== null) return { error, printed };
  const reading = readEffects(stdout.subarray(lineEnd + 1));
  return 'fault' in reading
    ? { error: reading.fault, printed }
    : { error, printed, effects: reading.effects, isAbsent: how === 'absent', isLast: last === 'last' };
}
