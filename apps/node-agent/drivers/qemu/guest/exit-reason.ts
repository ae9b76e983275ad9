import { lastWords } from '#libs/runtime';

/** What is known of a run that is gone, though nobody ended it. */
export type Evidence = Readonly<{
  spawned: boolean;
  hostRestarted: boolean;
  /** It had a watchdog, which is dead. */
  leaseLost: boolean;
  /** Only the agent that spawned the process can learn this. */
  signal: NodeJS.Signals | null;
  output: string;
}>;

/** QEMU starts a complaint with its own name and the whole option at fault, which bury the point. */
const PREAMBLE = /^qemu-system-\w+: (-[a-z]+ (\{.*\}|\S+): )?/;

export function exitReason({ spawned, hostRestarted, leaseLost, signal, output }: Evidence): string {
  if (!spawned) return 'its agent stopped while it was starting';
  if (hostRestarted) return 'its host restarted';
  const complaints = output
    .split('\n')
    .map((line) => line.replace(PREAMBLE, ''))
    .filter((line) => !line.startsWith('warning:'));
  const words = lastWords(complaints.join('\n'));
  if (signal) return `QEMU was killed by ${signal}${words && `: ${words}`}`;
  if (words) return `QEMU: ${words}`;
  return leaseLost
    ? 'its host lost its lease'
    : 'QEMU ended without a word; it may have been killed, or run out of memory';
}
