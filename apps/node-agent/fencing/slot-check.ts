import type { SlotTerms } from '#libs/control';
import { Alarm, messageOf } from '#libs/runtime';
import { Slot } from '#libs/slot';
import { files } from '../system/files';
import { surveyMount } from '../system/shared-mount';

const PERIOD_MS = 2000;
const RETRY_MS = 150;
/** The monitor makes a new host's slot just as it names it, and one error is no reason to tell the log. */
const TRIES = 4;
/** Storage that hangs gives no error. */
const TIMEOUT_MS = 5000;

/**
 * Keeps finding out whether this host could renew its lease from its slot, and show there that it lives; and
 * whether its mount would keep its late writes from a disk that has failed over.
 */
export class SlotCheck {
  /** Null if it could. */
  fault: string | null = 'it has not been told of its slot yet';
  /** The highest that it has read. */
  mark = 0;
  private readonly alarm = new Alarm();
  private slot: Slot | undefined;
  private failures = 0;
  private stopped = false;

  constructor(
    private readonly sharedDir: string,
    private readonly onChange: () => void,
  ) {}

  setTerms({ storage, host }: SlotTerms): void {
    this.slot = new Slot({ sharedDir: this.sharedDir, storage, host }, files);
    this.failures = 0;
    this.alarm.ring();
  }

  /** Resolves after the opening look, and goes on looking. */
  async start(): Promise<void> {
    await this.look();
    void this.keepLooking();
  }

  stop(): void {
    this.stopped = true;
    this.alarm.ring();
  }

  private async keepLooking(): Promise<void> {
    while (!this.stopped) {
      await this.alarm.sleep(this.failures > 0 && this.failures < TRIES ? RETRY_MS : PERIOD_MS);
      await this.look();
    }
  }

  private async look(): Promise<void> {
    const { slot } = this;
    if (!slot || this.stopped) return;
    const hanging = setTimeout(() => this.conclude('its shared folder does not answer'), TIMEOUT_MS).unref();
    const fault = await slot
      .readMark()
      .then((mark) => {
        this.mark = Math.max(this.mark, mark);
        return slot.checkPulseWritable();
      })
      .then(() => this.findMountFault())
      .catch(messageOf);
    clearTimeout(hanging);
    this.failures = fault === null ? 0 : this.failures + 1;
    if (fault === null || this.failures >= TRIES) this.conclude(fault);
  }

  private async findMountFault(): Promise<string | null> {
    const [hazard] = (await surveyMount(this.sharedDir)).hazards;
    return hazard ? `its shared folder ${hazard.cause}. ${hazard.mend.replace(/\.$/, '')}` : null;
  }

  private conclude(fault: string | null): void {
    if (fault === this.fault) return;
    this.fault = fault;
    this.onChange();
  }
}
