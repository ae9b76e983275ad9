// A backup stops a guest for an instant if no single command can take all that it needs.
import type { RunRecord } from '../../../runs/run-record';
import type { Monitor } from '../monitor';

export const isStoppedForBackup = ({ interlude }: RunRecord): boolean =>
  interlude !== undefined && 'forBackup' in interlude;

export async function goOnAfterInstant(monitor: Monitor): Promise<void> {
  if ((await monitor.state()) === 'paused') await monitor.call('cont');
}
