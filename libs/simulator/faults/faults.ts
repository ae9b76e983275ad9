// The faults that a seed chooses from. Each picks its victim, and gives its name for the story.
import { type Command, idOf } from '#libs/domain';
import type { SimulatedCluster } from '../cluster';
import { RELIABLE, linkOf } from '../world/network';
import type { World } from '../world/world';
import { crash, cutFromNats, freeze, split, stopNats, stopPostgres } from './inject';

/** Begins a fault that lasts `ms`, and sees to its end. */
type Fault = (world: World, ms: number, simulation: SimulatedCluster) => unknown;

const anyHost = ({ random, machines }: World): string => random.pick(machines).name;
const anyOf = (world: World, service: string): string => world.random.pick(world.all(service)).name;
const anyOnNats = (world: World): string => (world.random.chance(0.5) ? anyHost(world) : anyService(world));

const SERVICES = ['manager', 'manager', 'monitor', 'monitor', 'scheduler', 'orchestrator'];
const WITH_BACKUPS = [...SERVICES, 'backup-worker', 'backup-worker', 'backup-worker'];

const anyService = (world: World): string =>
  anyOf(world, world.random.pick(world.all('backup-worker').length > 0 ? WITH_BACKUPS : SERVICES));

const ofProcess =
  (inject: typeof crash): Fault =>
  (world, ms) => {
    const program = world.programs.get(world.random.chance(0.15) ? anyOf(world, 'slot-reader') : anyOnNats(world));
    if (program) inject(world, program, ms);
    return program?.name;
  };

const PROCESS_FAULTS = {
  crash: ofProcess(crash),
  freeze: ofProcess(freeze),
  /** Two managers then think that they lead. */
  lostLock: ({ log }) => void (log.lockHolder = undefined),
  clockJump: (world) => void (world.wallShiftMs += world.random.between(-7_200_000, 7_200_000)),
} satisfies Record<string, Fault>;

const NETWORK_FAULTS = {
  partition(world, ms) {
    const name = anyOnNats(world);
    const ways = world.random.pick([['mute'], ['deaf'], ['mute', 'deaf']] as const);
    for (const way of ways) world.network[way].add(name, ms);
    return `${name} ${ways.join(' and ')}`;
  },
  /** One monitor misses a host that another hears, or is missed by it. */
  badLink(world, ms) {
    const [monitor, host] = [anyOf(world, 'monitor'), anyHost(world)];
    const link = world.random.pick([linkOf(host, monitor), linkOf(monitor, host)]);
    const how = world.random.pick(['cut', 'clogged'] as const);
    world.network[how].add(link, ms);
    return `${link} ${how}`;
  },
  /** What a service proposes reaches the managers when the world has moved on. */
  lateWord(world, ms) {
    const name = anyOf(world, world.random.pick(['monitor', 'monitor', 'monitor', 'scheduler', 'orchestrator']));
    for (const manager of world.all('manager')) world.network.clogged.add(linkOf(name, manager.name), ms);
    return name;
  },
  /** From now on a fence's proposal is doubled, and the copy comes at the worst time: when its host is down again. */
  staleFence(world) {
    const copies = new Map<string, Command>();
    const monitor = world.random.pick(world.all('monitor'));
    world.observers.push((observation) => {
      if (observation.kind !== 'logged') return;
      const { type, stream, data } = observation.event;
      const copy = copies.get(stream);
      if (type === 'host.down' && copy)
        world.submit(monitor, [{ command: copy, actor: monitor.name }], () => undefined);
      if (type !== 'host.fenced' || data.by === 'operator') return;
      const settingsAt = world.log.truth.root.position;
      copies.set(stream, { type: 'ConcludeFence', host: idOf(stream), epoch: data.epoch, by: data.by, settingsAt });
    });
  },
  /** A host is cut off again and again, and is back for a moment between. */
  flapping(world, ms) {
    const { random, clock } = world;
    const host = anyHost(world);
    for (let at = 0; at < ms; at += random.duration(500, 6000)) {
      const cutMs = Math.min(random.between(5000, 12_000), ms - at);
      clock.after(at, () => cutFromNats(world, host, cutMs));
      at += cutMs;
    }
    return host;
  },
  /** A rack loses its uplink: a host, perhaps with a monitor that goes on answering it. */
  island(world, ms) {
    const { random, storage, log } = world;
    const island = [anyHost(world), ...(random.chance(0.6) ? [anyOf(world, 'monitor')] : [])];
    const lost = [random.pick([storage.failing, storage.hanging]), log.away].filter(() => random.chance(0.8));
    split(world, island, ms);
    for (const outages of lost) for (const name of island) outages.add(name, ms);
    return island.join(' ');
  },
  storm({ random, network, clock }, ms) {
    network.quality = { loss: random.roll() * 0.4, doubling: random.roll() * 0.4, lateness: random.roll() * 0.4 };
    clock.after(ms, () => (network.quality = RELIABLE));
  },
  natsAway: stopNats,
} satisfies Record<string, Fault>;

const STORE_FAULTS = {
  postgresAway: stopPostgres,
  postgresFar(world, ms) {
    const name = anyService(world);
    const how = world.random.pick(['away', 'slow'] as const);
    world.log[how].add(name, ms);
    return `${name} ${how}`;
  },
  doubtfulCommits(world, ms) {
    world.doubtfulCommits = 0.3;
    world.clock.after(ms, () => (world.doubtfulCommits = 0));
  },
  lostStorage(world, ms) {
    const everyone = [...world.machines, ...world.all('monitor')].map(({ name }) => name);
    const names = world.random.chance(0.15) ? everyone : [world.random.pick(everyone)];
    const how = world.random.pick(['failing', 'hanging', 'slow'] as const);
    for (const name of names) world.storage[how].add(name, ms);
    return `${names.join(' ')} ${how}`;
  },
} satisfies Record<string, Fault>;

const HOST_FAULTS = {
  guestCrash({ random, guests }) {
    if (guests.length > 0) random.pick(guests).fail('it crashed');
  },
  watchdogKilled({ random, machines }) {
    const { name, watchdog } = random.pick(machines);
    watchdog?.die('killed');
    return name;
  },
  watchdogFrozen({ random, machines }, ms) {
    const { name, watchdog } = random.pick(machines);
    watchdog?.freeze(ms);
    return name;
  },
  powerCut({ random, machines, clock }, ms, simulation) {
    const machine = random.pick(machines);
    if (random.chance(0.3)) simulation.cutPowerAndFence(machine, ms);
    else clock.after(ms, machine.cutPower());
    return machine.name;
  },
} satisfies Record<string, Fault>;

const ALL = { ...PROCESS_FAULTS, ...NETWORK_FAULTS, ...STORE_FAULTS, ...HOST_FAULTS };

export type FaultName = keyof typeof ALL;

const FAULTS: Readonly<Record<string, Fault>> = ALL;

const LONGEST_FAULT_MS = 40_000;

/**
 * Each seed has some kinds of fault and not others, at a pace of its own: a mix of all would drown the rare races.
 * Gives the time from now at which the last has ended.
 */
export function scheduleFaults(simulation: SimulatedCluster, forMs: number, only?: readonly FaultName[]): number {
  const { world } = simulation;
  const { random, clock } = world;
  const share = random.pick([0.2, 0.4, 0.7]);
  const kinds = Object.entries(FAULTS).filter(([name]) => only?.some((each) => each === name) ?? random.chance(share));
  // Faults of one kind that overlap leave nothing standing that could go wrong.
  const meanGapMs = only ? random.duration(5000, 20_000) : random.duration(1000, 10_000);
  let endMs = forMs;
  for (let at = random.between(0, 5000); at < forMs && kinds.length > 0; at += random.between(1, 2 * meanGapMs)) {
    const [name, fault] = random.pick(kinds);
    // Half are of any size, and half are about as long as a fence takes.
    const ms = random.chance(0.5) ? random.duration(100, LONGEST_FAULT_MS) : random.between(5000, LONGEST_FAULT_MS);
    endMs = Math.max(endMs, at + ms);
    clock.after(at, () => {
      const victim = fault(world, ms, simulation);
      world.tell({ kind: 'fault', what: `${name}${typeof victim === 'string' ? ` ${victim}` : ''} for ${ms} ms` });
    });
  }
  return endMs;
}
