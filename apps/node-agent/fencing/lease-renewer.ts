// The process that renews a watchdog's lease from the host's slot, and writes its pulse. It needs no agent, and ends
// with its watchdog. Storage may hang, so reading, writing and the watchdog's death never wait for one another.
import { writeFile } from 'node:fs/promises';
import { z } from 'zod';
import { isAgentAlive, type Pulse, pulsePeriodMs, type SlotRead, SlotReader, type SlotTerms } from '#libs/control';
import { hasEndedWithin, logFailure, type Logger, pause, uptimeMs, waitAtMost } from '#libs/runtime';
import { Slot } from '#libs/slot';
import { RunFolder } from '../runs/run-folder';
import { WatchdogFolder } from './watchdog-folder';
import { type WatchdogAnswer, WatchdogSocket } from './watchdog-socket';

export const renewerOptionsSchema = z.object({
  dir: z.string(),
  sharedDir: z.string(),
  watchdogDevice: z.string().optional(),
});

export type RenewerOptions = z.infer<typeof renewerOptionsSchema>;

/** Until the agent has told the watchdog of the slot. */
const IDLE_MS = 100;
/** By then the monitor has as good as waited out the lease. */
const SURRENDER_TIMEOUT_MS = 10_000;
/** Closing a watchdog device after this letter disarms it. */
const MAGIC_CLOSE = 'V';

type Surrender = Readonly<{ slot: Slot; mark: number }>;

export class LeaseRenewer {
  private readonly reader = new SlotReader();
  private readonly ended = new AbortController();
  private surrender: Surrender | undefined;

  private constructor(
    private readonly options: RenewerOptions,
    private readonly socket: WatchdogSocket,
    private readonly logger: Logger,
  ) {}

  static async run(options: RenewerOptions, logger: Logger): Promise<void> {
    await new LeaseRenewer(options, await WatchdogSocket.open(new WatchdogFolder(options.dir).path), logger).run();
  }

  private async run(): Promise<void> {
    void this.repeat((terms) => this.renew(terms));
    const pulsing = this.repeat((terms, { beating }) =>
      this.pulse(this.slotOf(terms), { agentAlive: isAgentAlive(beating ?? undefined, uptimeMs()), surrendered: 0 }),
    );
    await this.socket.closed;
    this.ended.abort();
    await this.awaitGuestsGone();
    const { surrender, options } = this;
    // The machine is to be reset only if its guests could not be ended.
    if (options.watchdogDevice) await writeFile(options.watchdogDevice, MAGIC_CLOSE, { flag: 'a' });
    if (!surrender) return;
    const tell = (): Promise<void> => this.pulse(surrender.slot, { agentAlive: true, surrendered: surrender.mark });
    await waitAtMost(SURRENDER_TIMEOUT_MS, pulsing.then(tell));
  }

  private async repeat(work: (terms: SlotTerms, answer: WatchdogAnswer) => Promise<void>): Promise<void> {
    for (let answer = await this.socket.ask(); answer; answer = await this.socket.ask()) {
      if (answer.slot) await work(answer.slot, answer);
      await pause(answer.slot ? pulsePeriodMs(answer.slot.leaseMs) : IDLE_MS, this.ended.signal);
    }
  }

  private async renew(terms: SlotTerms): Promise<void> {
    const slot = this.slotOf(terms);
    const startedAt = uptimeMs();
    const read: SlotRead | null = await slot.readMark().then(
      (mark) => ({ startedAt, mark }),
      () => null,
    );
    // An answer shows that the watchdog outlived the read, which a surrender needs.
    const answer = await this.socket.ask();
    if (!answer?.slot || answer.epoch === null || answer.slot.host !== terms.host) return;
    const action = this.reader.judge(read, { epoch: answer.epoch, leaseMs: answer.slot.leaseMs });
    // With no guests and no agent, both processes end with the lease.
    if (action.do === 'renew' && (answer.hasGuests || answer.beating)) this.socket.tell('renew', action.untilMs);
    if (action.do !== 'surrender') return;
    this.logger.warn({ mark: action.mark }, 'this host is being fenced, and ends its leased guests');
    this.surrender = { slot, mark: action.mark };
    await this.socket.surrender();
  }

  private async pulse(slot: Slot, pulse: Omit<Pulse, 'counter'>): Promise<void> {
    await slot
      .writePulse({ counter: uptimeMs(), ...pulse })
      .catch(logFailure(this.logger, 'cannot write its pulse', 'debug'));
  }

  /** A killed guest can linger in the kernel, finishing a write. Those of earlier watchdogs count too. */
  private async awaitGuestsGone(): Promise<void> {
    for (const { record } of await RunFolder.findAll(this.options.dir, this.logger)) {
      if (record.watchdog && record.process) await hasEndedWithin(Infinity, record.process);
    }
  }

  private slotOf({ storage, host }: SlotTerms): Slot {
    return new Slot({ sharedDir: this.options.sharedDir, storage, host });
  }
}
