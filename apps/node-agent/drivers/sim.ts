import type { DesiredState, GuestStatus, JobOrder } from '#libs/control';
import { LIVE_FEATURE } from '#libs/domain';
import { Failure } from '#libs/runtime';
import type { DiskPage } from '../storage';
import type { Driver, JobResult, StatusListener, Survey } from './driver';

const NOWHERE = { address: 'simulated', port: 1, diskPort: null };

const NO_GUEST = 'the instance is simulated, and has no guest';

const done = (): Promise<void> => Promise.resolve();

const noGuest = (): Promise<never> => Promise.reject(new Failure(NO_GUEST));

function statusFor({ want, hold, send, change }: DesiredState): GuestStatus {
  if (want === 'shutdown' || want === 'gone') return { state: 'exited' };
  if (want === 'suspended') return { state: want };
  if (hold) return { state: 'starting', listening: NOWHERE, received: true };
  const changed = change && { attempt: change.attempt, error: null };
  return { state: want, forwards: [], transfer: send && { attempt: send.attempt, state: 'sent' }, changed };
}

/** Boots nothing, and obeys at once. It exists to test and plan at scale. */
export class SimDriver implements Driver {
  readonly name = 'sim';
  readonly accelerator = 'simulated';
  readonly exec = noGuest;
  readonly runScript = noGuest;
  readonly monitor = noGuest;
  readonly openStream = noGuest;
  readonly close = done;
  readonly forget = done;
  readonly purge = done;
  readonly check = done;
  readonly poll = (): Promise<null> => Promise.resolve(null);
  readonly consoleLog = (): Promise<Buffer> => Promise.resolve(Buffer.alloc(0));
  readonly listDisks = (): Promise<DiskPage> => Promise.resolve({ disks: [], hasMore: false });
  readonly describeDisks = (): Promise<[]> => Promise.resolve([]);
  private listener: StatusListener = () => undefined;

  open(listener: StatusListener): Promise<[]> {
    this.listener = listener;
    return Promise.resolve([]);
  }

  survey(): Promise<Survey> {
    const features = [
      'shared-storage',
      'fencing',
      'migration',
      'jobs',
      'uefi',
      'secure-boot',
      'tpm',
      'volumes',
      LIVE_FEATURE,
      'cdroms',
    ];
    // A move between hosts waits to hear where its source listens.
    return Promise.resolve({ features, bridges: [], offersAt: { address: NOWHERE.address, port: NOWHERE.port } });
  }

  start(): void {
    // The desired state that follows says all.
  }

  steer(run: string, desired: DesiredState): void {
    this.listener(run, statusFor(desired));
  }

  runJob({ cancel }: JobOrder): Promise<JobResult> {
    return cancel ? Promise.reject(new Failure('it was cancelled')) : Promise.resolve({ digests: [] });
  }
}
