import { isAgentAlive, SlotReader, type Pulse, pulsePeriodMs, type SlotRead } from '#libs/control';
import type { Listener } from '../world/listener';
import type { ProcessTimers, World } from '../world/world';
import type { Machine } from './machine';
import type { Watchdog } from './watchdog';

/** How often it looks for a watchdog to serve, which stands for the time that it takes to start. */
const IDLE_MS = 1000;

/** The real slot reader's rules, in a process of its own. Reads of the slot and writes of the pulse never wait for each other. */
export class SimulatedSlotReader implements Listener {
  /** It must work without NATS. */
  readonly onOrders = undefined;
  private readonly inThisLife = this.self.bind();

  constructor(
    private readonly world: World,
    private readonly self: ProcessTimers,
    machine: Machine,
  ) {
    let served: Watchdog | undefined;
    const look = (): void => {
      if (!machine.watchdog || machine.watchdog === served) return;
      served = machine.watchdog;
      this.serve(served);
    };
    self.after(0, look);
    self.every(IDLE_MS, look);
  }

  private serve(watchdog: Watchdog): void {
    const slotReader = new SlotReader();
    this.repeat(watchdog, (host, done) =>
      this.readSlot(watchdog, host, (read) => {
        this.judge(slotReader, read, watchdog, host);
        done();
      }),
    );
    this.repeat(watchdog, (host, done) => {
      const agentAlive = isAgentAlive(watchdog.beating, watchdog.machine.now);
      this.writePulse(watchdog, host, { agentAlive, surrendered: 0 }, done);
    });
  }

  /** It ends with the watchdog. */
  private repeat(watchdog: Watchdog, work: (host: string, done: () => void) => void): void {
    const round = (): void => this.ask(watchdog, () => work(watchdog.slot.host, rest));
    const rest = (): void => this.self.after(pulsePeriodMs(watchdog.slot.leaseMs) / watchdog.machine.clockRate, round);
    round();
  }

  /** A watchdog that is frozen answers late, and one that is dead never. */
  private ask(watchdog: Watchdog, answered: () => void): void {
    watchdog.whenAwake(() => this.inThisLife(answered));
  }

  /** `done` is called only if the watchdog outlived the read. */
  private readSlot(watchdog: Watchdog, host: string, done: (read: SlotRead | null) => void): void {
    const { storage } = this.world;
    const { name, now: startedAt } = watchdog.machine;
    storage.access(
      name,
      () => storage.slots.get(host)?.mark ?? null,
      (mark) => this.inThisLife(() => this.ask(watchdog, () => done(mark === null ? null : { startedAt, mark }))),
    );
  }

  private judge(slotReader: SlotReader, read: SlotRead | null, watchdog: Watchdog, host: string): void {
    const action = slotReader.judge(read, { epoch: watchdog.epoch, leaseMs: watchdog.slot.leaseMs });
    if (action.do === 'renew' && watchdog.hasGuests) watchdog.renew(action.untilMs);
    if (action.do !== 'surrender') return;
    watchdog.die('surrendered');
    this.writePulse(watchdog, host, { agentAlive: true, surrendered: action.mark }, () => undefined);
  }

  private writePulse({ machine }: Watchdog, host: string, says: Omit<Pulse, 'counter'>, done: () => void): void {
    const { storage } = this.world;
    const pulse = { counter: machine.now, ...says };
    const write = (): void => {
      const slot = storage.slots.get(host);
      if (slot) slot.pulse = pulse;
    };
    storage.access(machine.name, write, () => this.inThisLife(done));
  }
}
