import { isDeepStrictEqual } from 'node:util';
import type { DesiredState } from '#libs/control';
import { messageOf } from '#libs/runtime';
import type { RunFolder } from '../runs/run-folder';
import type { Networking } from './networking';
import { isUnfiltered } from './user/host-filter';

type Wanted = Pick<DesiredState, 'exposure' | 'allowHost'>;

const UNFILTERED = 'it can reach its host until it is restarted or migrated, since drover 0.1.0 started it';

/** Keeps a run's network rules as they are ordered. A new agent does not know what is there, and sets them anew. */
export class Firewall {
  /** Why the rules are not in force. */
  fault: string | undefined;
  /** What no rule can close for this process. */
  gap: string | undefined;
  private wanted: Wanted | undefined;
  private isInForce = false;
  private losses = 0;

  constructor(
    private readonly networking: Pick<Networking, 'setExposure' | 'setAllowHost'>,
    private readonly folder: RunFolder,
    private readonly wake: () => void,
  ) {}

  /** Says what `enforce` is to bring about from now on. */
  follow({ exposure, allowHost }: Wanted): void {
    if (isDeepStrictEqual(this.wanted, { exposure, allowHost })) return;
    this.wanted = { exposure, allowHost };
    this.isInForce = false;
  }

  async enforce(): Promise<void> {
    const { wanted, losses } = this;
    if (this.isInForce || !wanted) return;
    const { record } = this.folder;
    if (record.process && (await isUnfiltered(record.process.pid))) this.gap = UNFILTERED;
    const outcomes = await Promise.allSettled([
      this.networking.setExposure(record, wanted.exposure, () => this.noteLoss()),
      this.networking.setAllowHost(record, wanted.allowHost ?? []),
    ]);
    const failure = outcomes.find((outcome) => outcome.status === 'rejected');
    this.fault = failure && messageOf(failure.reason);
    this.isInForce = !failure && losses === this.losses;
  }

  private noteLoss(): void {
    this.losses += 1;
    this.isInForce = false;
    this.wake();
  }
}
