// One simulated life of a cluster: users work and faults occur for a while, and then all must settle.
import assert from 'node:assert';
import type { ClusterEvent } from '#libs/domain';
import { type FaultName, scheduleFaults } from './faults/faults';
import { unknownGuestOn } from './host/unknown-guest';
import { narrate } from './narration';
import { lacksRoom, whichIsAmiss } from './referee/convergence';
import { whoIsStranded } from './referee/failover';
import { restoreAndGoOn } from './restore';
import { SimulatedCluster } from './cluster';
import { attendToBackups, scheduleBackupWork } from './workload/backups';
import { repairGroups, scheduleGroupWork } from './workload/groups';
import { repairServices, scheduleServiceWork } from './workload/services';
import { LEASES_MS } from './workload/maintenance';
import { scheduleWork } from './workload/workload';
import { World } from './world/world';

/** `broken` is the promise that was broken, if one was. */
export type Outcome = Readonly<{ broken: string | null; events: readonly ClusterEvent[] }>;

export type Options = Readonly<{
  /** These kinds of fault, instead of the seed's own choice. */
  faults?: readonly FaultName[];
  /** Whether users have groups too. Every fourth seed does, unless `faults` is given. */
  groups?: boolean;
  /** Whether users have services too. Every eighth seed does, unless `faults` is given, and it has no groups. */
  services?: boolean;
  /** Whether users have backups too. Every seventh seed does, unless `faults` is given. */
  backups?: boolean;
  /** Whether it ends with a restore. Every fifth seed does, unless `faults` is given or it has services. */
  restore?: boolean;
  /** Gets the faults, the events and the guests' fates, in order. */
  tell?: (line: string) => void;
}>;

const TROUBLE_MS = 60_000;

/** Short enough to pass during a fault. The start's is not among them: a guest killed for lateness is no fault's doing. */
const TIMEOUTS = { stopGraceMs: 5000, pauseTimeoutMs: 5000, migrationTimeoutMs: 10_000, storageTimeoutMs: 10_000 };

export function simulate(seed: number, options: Options = {}): Outcome {
  const { faults, tell, services = !faults && seed % 8 === 2, backups = !faults && seed % 7 === 3 } = options;
  const { groups = !faults && !services && seed % 4 === 0, restore = !faults && !services && seed % 5 === 0 } = options;
  const world = new World(seed);
  if (tell)
    world.observers.push((observation) => {
      const line = narrate(observation);
      if (line !== undefined) tell(`${(world.clock.now / 1000).toFixed(3)}s ${line}`);
    });
  try {
    const simulation = assemble(world);
    live(simulation, { faults, groups, services, backups });
    if (restore) restoreAndGoOn(simulation);
    return { broken: null, events: world.log.events };
  } catch (error) {
    if (!(error instanceof assert.AssertionError)) throw error;
    return { broken: error.message, events: world.log.events };
  }
}

/** With two of a service there are races, and with one a single fault is an outage. */
function assemble(world: World): SimulatedCluster {
  const { random } = world;
  const copies = (chanceOfTwo: number): number => (random.chance(chanceOfTwo) ? 2 : 1);
  const timers = { leaseMs: random.pick(LEASES_MS), hostTimeoutMs: random.pick([2500, 6000, 6000]) };
  const simulation = new SimulatedCluster(world, {
    copies: { manager: copies(0.7), scheduler: copies(0.4), orchestrator: copies(0.3), monitor: copies(0.6) },
    settings: { ...TIMEOUTS, ...timers, maxMigrations: random.between(1, 2) },
    hasPowerSwitch: random.chance(0.15),
  });
  for (const name of ['h1', 'h2', 'h3', 'h4'].slice(0, random.pick([3, 3, 3, 4]))) {
    simulation.addHost(name, random.pick([0.85, 1, 1, 1.15]), (machine) => {
      if (random.chance(0.2)) machine.add(unknownGuestOn(name)).appear();
    });
  }
  world.clock.pass(5000);
  return simulation;
}

function live(simulation: SimulatedCluster, { faults, groups, services, backups }: Options): void {
  const { world, operator, referee } = simulation;
  const { random, clock } = world;
  let revive: (() => void) | undefined;
  if (random.chance(0.25))
    clock.after(random.between(0, TROUBLE_MS), () => {
      const machine = random.pick(world.machines);
      world.tell({ kind: 'fault', what: `${machine.name} dies, and stays dead` });
      revive = machine.cutPower();
    });
  world.outages = random.pick([0, 0.05, 0.3]);
  scheduleWork(simulation, TROUBLE_MS);
  if (groups) scheduleGroupWork(simulation, TROUBLE_MS);
  if (services) scheduleServiceWork(simulation, TROUBLE_MS);
  if (backups) scheduleBackupWork(simulation, TROUBLE_MS);
  clock.pass(scheduleFaults(simulation, TROUBLE_MS, faults));
  world.outages = 0;
  attendToBackups(simulation);
  // A command that is late may turn failover off at any time.
  const withFailover = (whatIsUnsettled: () => string | undefined) => (): string | undefined => {
    if (world.log.truth.settings.failover) return whatIsUnsettled();
    operator.send({ type: 'Configure', settings: { failover: true } });
    return 'failover is off';
  };
  if (revive) {
    simulation.settle(withFailover(() => whoIsStranded(world)));
    revive();
  }
  simulation.settle(() => attendToBackups(simulation) ?? referee.whatIsUnsettled);
  if (services) simulation.settle(() => referee.whatIsUnsettled ?? repairServices(simulation));
  if (world.log.truth.groups.size === 0) return;
  repairGroups(simulation);
  simulation.settle(() => referee.whatIsUnsettled ?? whichIsAmiss(world, (group) => lacksRoom(world, group)));
}
