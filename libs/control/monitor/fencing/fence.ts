// The fence of one host in one epoch: read its pulse, write the mark, then wait for its lease to lapse, for its surrender
// or for the power-off command. Nothing here is stored. Another monitor, or this one after a restart, writes the same
// mark and waits the whole time again.
import { type FenceProof, describeMs, type Host } from '#libs/domain';
import { type Pulse, PULSE_STALL_MS } from '../../protocol';

/** Each is to be carried out, and its outcome told. `host` is as the log had it, which gives the epoch. */
export type FenceStep = Readonly<{ do: 'read-pulse' | 'mark' | 'power-off'; host: Host }>;

/** A host that has never written a pulse has none, and that is no fault. */
export type FenceOutcome = Readonly<{ fault?: string; pulse?: Pulse }>;

const READ_PERIOD_MS = 200;
const RETRY_MS = 1000;
/** Storage that hangs gives no error. */
const STEP_TIMEOUT_MS = 5000;

export class Fence {
  /** What it waits for, in words for an operator. */
  waitsFor = 'not fenced yet: the monitor is making sure that it is silent';
  private busySince: number | undefined;
  private restsUntil = -Infinity;
  private stage: 'watching' | 'marking' = 'watching';
  private pulse: Readonly<{ counter: number; since: number }> | undefined;
  private markedAt: number | undefined;
  private hasSurrendered = false;
  private power: 'on' | 'asked' | 'failed' | 'off' = 'on';

  constructor(
    public host: Host,
    private readonly canPowerOff: boolean,
  ) {}

  /** `obstacle` is asked only when a step is due. Once the mark is written the guests are dying, and none counts. */
  nextStep(now: number, obstacle: () => string | null): FenceStep | undefined {
    const { host, markedAt } = this;
    const isFenced = host.liveness === 'fenced';
    if (markedAt !== undefined && this.canPowerOff && this.power === 'on' && !isFenced) {
      this.power = 'asked';
      return { do: 'power-off', host };
    }
    const isBusy = this.busySince !== undefined;
    if (markedAt === undefined && now - (this.busySince ?? now) >= STEP_TIMEOUT_MS)
      this.waitsFor = 'not fenced: the monitor has had no answer from the shared folder, or from Postgres';
    if (isBusy || now < this.restsUntil || (isFenced && markedAt !== undefined)) return undefined;
    // An operator who fences a live host by mistake has had its guests started twice. The mark at least ends that.
    const why = markedAt !== undefined || isFenced ? null : obstacle();
    if (why !== null) {
      this.startOver(`not fenced: ${why}`, now);
      return undefined;
    }
    this.busySince = now;
    return { do: markedAt === undefined && (isFenced || this.stage === 'marking') ? 'mark' : 'read-pulse', host };
  }

  /** The host is heard, or may have been. What its pulse said before is no ground for a mark in a later silence. */
  silenceEnded(): void {
    this.stage = 'watching';
  }

  stepEnded(step: FenceStep['do'], { fault, pulse }: FenceOutcome, now: number): void {
    if (step === 'power-off') {
      this.power = fault === undefined ? 'off' : 'failed';
      return;
    }
    const { busySince: beganAt = now } = this;
    this.busySince = undefined;
    if (this.markedAt !== undefined) {
      this.hasSurrendered ||= !!pulse && pulse.surrendered >= this.host.epoch;
      this.restsUntil = now + READ_PERIOD_MS;
    } else if (fault !== undefined) this.startOver(`not fenced: its slot is out of reach (${fault})`, now);
    else if (step === 'mark') this.markedAt = now;
    else this.judgePulse(pulse, beganAt, now);
  }

  /** What shows that its runs have ended, if anything does yet. */
  assurance(now: number, lapsedAt: (markedAt: number) => number): Exclude<FenceProof, 'operator'> | undefined {
    if (this.power === 'off') return 'power-off';
    if (this.markedAt === undefined || this.host.liveness === 'fenced') return undefined;
    if (this.hasSurrendered) return 'surrender';
    const at = lapsedAt(this.markedAt);
    this.waitsFor = `being fenced: its lease lapses within ${describeMs(Math.ceil(at - this.markedAt))} of the mark`;
    if (this.power === 'failed') this.waitsFor += "; the power-off command failed, and the monitor's log says why";
    return now >= at ? 'lease' : undefined;
  }

  private judgePulse(pulse: Pulse | undefined, beganAt: number, now: number): void {
    if (pulse && pulse.counter !== this.pulse?.counter) this.pulse = { counter: pulse.counter, since: now };
    // An answer that comes late says how the pulse was when the read began, and no later.
    const stillMs = beganAt - (this.pulse?.since ?? now);
    if (!pulse || pulse.agentAlive || stillMs >= PULSE_STALL_MS) this.stage = 'marking';
    else {
      this.waitsFor = 'not fenced: its agent is away, and its slot shows that the host lives';
      this.restsUntil = now + READ_PERIOD_MS;
    }
  }

  private startOver(waitsFor: string, now: number): void {
    this.waitsFor = waitsFor;
    this.stage = 'watching';
    this.restsUntil = now + RETRY_MS;
  }
}
