import type { DesiredState } from '#libs/control';
import type { GuestChannel } from '../../../guest-channel';
import type { GuestNetwork } from '../../../network';
import type { RunFolder } from '../../../runs/run-folder';
import type { RecordChange, RunRecord } from '../../../runs/run-record';
import type { Monitor } from '../monitor';
import type { GuestTpm } from '../tpm/guest-tpm';

/** One QEMU process, as those who steer it see it. */
export type QemuProcess = Readonly<{
  folder: RunFolder;
  monitor: Monitor;
  channel: GuestChannel;
  network: GuestNetwork;
  tpm: GuestTpm;
  /** The latest. A run that was found has none until it is steered. */
  desired: () => DesiredState | undefined;
  /** Asks for the next step to be taken at once. */
  wake: () => void;
  /** Changes the record without waiting for the disk, which may be slow or full. */
  note: (change: RecordChange) => void;
  /** Storage may hang, and that must keep neither the guest from being killed nor the agent from stopping. */
  unlessEnding: <T>(work: Promise<T>) => Promise<T>;
}>;

/** A guest whose save has failed is still wanted `suspended` for a while, and meanwhile stays as it was. */
export const shouldBePaused = ({ want }: DesiredState, { pause }: RunRecord): boolean =>
  want === 'paused' || (want === 'suspended' && pause === 'ordered');
