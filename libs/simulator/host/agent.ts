import assert from 'node:assert';
import {
  afterBeat,
  Agent,
  type AgentAction,
  type HeartbeatStreak,
  type ImportOrder,
  type JobOrder,
  type Orders,
  type OutgoingHeartbeat,
  type Renewal,
  type Run,
  type ShortOrders,
} from '#libs/control';
import { DEFAULT_SETTINGS, LOCAL_POOL, SHARED_POOL } from '#libs/domain';
import type { BackupHost, Listener } from '../world/listener';
import { type ProcessTimers, RELEASE, type World } from '../world/world';
import { SimulatedExports } from './exports';
import type { Guest } from './guest';
import { SimulatedHealthChecker } from './health-checker';
import type { Machine } from './machine';
import { Watchdog } from './watchdog';

export const HOST_SIZE = { cores: 4, memoryMiB: 4096 } as const;

const FEATURES = [
  'shared-storage',
  'migration',
  'jobs',
  'volumes',
  'imports',
  'backups',
  'instant-restore',
  'live-changes',
];
const HARDWARE = { cpus: ['qemu64'], machines: ['pc-q35-7.2'], processor: 'simulated' } as const;
const POOLS = [LOCAL_POOL, SHARED_POOL].map((name) => ({ name, totalMiB: 1_000_000, freeMiB: 1_000_000 }));
const WITH_SLOT = { features: [...FEATURES, 'fencing'], fencingFault: undefined };
const WITHOUT_SLOT = { features: FEATURES, fencingFault: 'it cannot read its slot' };

/** The real agent's logic, over a simulated machine. */
export class SimulatedAgent implements Listener {
  private readonly agent: Agent;
  private readonly healthChecker: SimulatedHealthChecker;
  private readonly exports = new SimulatedExports(this.machine, this.later.bind(this), this.endJob.bind(this));
  /** It may have died, and this process not have noticed yet. */
  private watchdog: Watchdog | undefined;
  private grant: Renewal['grant'];
  private beating: HeartbeatStreak | undefined;
  private hasSlot: boolean | undefined;

  constructor(
    private readonly world: World,
    private readonly self: ProcessTimers,
    private readonly machine: Machine,
  ) {
    const description = {
      ...HOST_SIZE,
      version: RELEASE,
      boot: world.random.id(),
      drivers: ['sim', 'qemu'],
      hardware: HARDWARE,
      pools: POOLS,
    };
    const found = [...machine.guests.values()].map(({ run, status }) => ({ ...run, status }));
    this.agent = new Agent(description, machine.seen, found);
    this.healthChecker = new SimulatedHealthChecker(self, world, machine, this.agent, () => this.beatIfNews());
    machine.onChange = (guest) =>
      self.after(0, () => {
        this.agent.observe(guest.run.run, guest.status);
        this.exports.notice(guest);
        this.beatIfNews();
      });
    if (machine.watchdog?.isAlive) this.attach(machine.watchdog);
    self.after(0, () => this.beat());
    self.every(DEFAULT_SETTINGS.heartbeatMs / machine.clockRate, () => this.beat());
  }

  onOrders(orders: Orders | ShortOrders): void {
    if ('resend' in orders) this.agent.resend(orders);
    else if (this.agent.accepts(orders)) this.follow(orders);
    this.beatIfNews();
  }

  onProbe(answer: (heartbeat: unknown) => void): void {
    answer(this.heartbeat());
  }

  onBackupCall(respond: (host: BackupHost) => void): void {
    respond(this.exports);
  }

  private follow(orders: Orders | ShortOrders): void {
    this.renew(orders);
    if (!('runs' in orders)) return;
    this.machine.seen = { generation: orders.generation, position: orders.position };
    for (const action of this.agent.obey(orders, this.machine.now)) this.perform(action);
    this.machine.disks.offered = orders.offers?.map(({ key }) => key) ?? [];
    if (orders.offers) this.agent.describe({ offersAt: { address: this.machine.name, port: 1 } });
    if (orders.shutdown?.moving === false) this.machine.onMovesDone?.();
  }

  private heartbeat(): OutgoingHeartbeat {
    const { machine, watchdog, grant, world } = this;
    const mark = (this.hasSlot && machine.slot && world.storage.slots.get(machine.slot.host)?.mark) || 0;
    const minEpoch = Math.max(watchdog?.epoch ?? 0, grant?.epoch ?? 0, mark + 1);
    return this.agent.heartbeat(machine.now, minEpoch);
  }

  private renew(orders: Orders | ShortOrders): void {
    const { slot, grant } = this.agent.lease.renew(orders, this.machine.now) ?? {};
    if (slot) this.machine.slot = slot;
    this.grant = grant ?? this.grant;
    this.watchdog?.update({ slot, grant, beating: this.beating });
  }

  /** The first leased run needs one. */
  private startWatchdog(): Watchdog {
    const { machine, grant, beating } = this;
    assert(grant && machine.slot, 'promise 2: a leased run was started with no lease');
    const watchdog = new Watchdog(machine, machine.slot, grant);
    watchdog.update({ slot: undefined, grant, beating });
    this.attach(watchdog);
    return watchdog;
  }

  private attach(watchdog: Watchdog): void {
    const inThisLife = this.self.bind();
    this.watchdog = this.machine.watchdog = watchdog;
    watchdog.onDeath = () =>
      this.world.clock.after(this.world.random.between(0, 20), () =>
        inThisLife(() => {
          this.agent.lease.forfeit();
          this.watchdog = this.grant = undefined;
        }),
      );
  }

  private start(run: Run): void {
    assert(!this.machine.guests.has(run.run), `promise 2: the run ${run.run} was started twice`);
    const guest = this.machine.add(run);
    if (run.spec.ha) (this.watchdog ?? this.startWatchdog()).launch(guest);
    else guest.launch();
  }

  private checkSlot(): void {
    const { storage } = this.world;
    const { name, slot } = this.machine;
    const hasSlot = slot !== undefined && storage.slots.has(slot.host) && storage.reaches(name);
    if (hasSlot !== this.hasSlot) this.agent.describe(hasSlot ? WITH_SLOT : WITHOUT_SLOT);
    this.hasSlot = hasSlot;
  }

  private perform(action: AgentAction): void {
    const { machine } = this;
    switch (action.do) {
      case 'start':
        return this.start(action.run);
      case 'steer':
        return machine.guests.get(action.run)?.steer(action.desired);
      case 'forget':
        return void machine.guests.delete(action.run);
      case 'purge':
        machine.disks.purge(action.disk);
        return this.agent.diskJobs.endPurge(action.disk, true);
      case 'begin-job':
        return this.work(action.job);
      case 'watch':
        return this.healthChecker.watch(action.run, action.policy);
      case 'drain':
        return this.healthChecker.drain(action.run, action.attempt);
      case 'hook':
        return this.healthChecker.followHook(action.run, action.hook);
      case 'update-job':
        return this.exports.update(action.job);
      case 'abort-job':
        return this.exports.abort(action.job);
      case 'keep':
        return;
    }
  }

  private work(order: JobOrder): void {
    const { job, kind, cancel } = order;
    if (kind === 'backup' || kind === 'restore') return this.exports.begin(order, this.guestOf(order));
    if (order.import && order.disks.length === 0 && !cancel) return this.upload(job, order.import);
    this.later(() => {
      const error = this.machine.disks.perform(order, this.guestOf(order), !cancel && !this.machine.isFaulty());
      this.endJob(job, error ?? null);
    });
  }

  /** Each file stands for a disk. */
  private upload(job: string, { staging, files }: ImportOrder): void {
    this.machine.disks.add(staging);
    this.later(() => {
      if (this.machine.isFaulty()) return this.endJob(job, 'the upload is damaged');
      const disks = files.map(({ name }) => ({ label: name, sizeMiB: 8 }));
      this.agent.diskJobs.endJob({
        job,
        error: null,
        digests: [],
        found: { kind: 'disks', nics: [], disks, notes: [] },
      });
      this.beatIfNews();
    });
  }

  private guestOf({ instance }: JobOrder): Guest | undefined {
    return [...this.machine.guests.values()].find(({ isInUse, run }) => isInUse && run.instance === instance);
  }

  private endJob(job: string, error: string | null): void {
    this.agent.diskJobs.endJob({ job, error, digests: [] });
    this.beatIfNews();
  }

  private later(work: () => void): void {
    const inThisLife = this.self.bind();
    this.machine.later(() => inThisLife(work));
  }

  private beatIfNews(): void {
    if (this.agent.hasNews) this.beat();
  }

  private beat(): void {
    const { name, now } = this.machine;
    this.checkSlot();
    if (this.machine.onMovesDone) this.agent.describe({ shuttingDown: true });
    this.beating = afterBeat(this.beating, now, DEFAULT_SETTINGS.heartbeatMs);
    this.watchdog?.update({ slot: undefined, grant: undefined, beating: this.beating });
    const heartbeat = this.agent.shorten(this.heartbeat());
    this.world.publish(name, 'onHeartbeat', (monitor) => monitor.onHeartbeat?.(name, heartbeat));
  }
}
