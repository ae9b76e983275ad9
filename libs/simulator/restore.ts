// The end of a seed's life: in the middle of busy work the control plane dies, and comes back with only part of its log.
import { decideBatch } from '#libs/control';
import { endOf } from '#libs/domain';
import { scheduleFaults } from './faults/faults';
import { crash } from './faults/inject';
import { nothingRunsTwice } from './referee/exclusion';
import { restoreKeepsAll } from './referee/recovery';
import type { SimulatedCluster } from './cluster';
import { useInstance } from './workload/instances';
import type { World } from './world/world';

const SERVICES = ['manager', 'scheduler', 'orchestrator', 'monitor', 'backup-worker'];

/** Long enough for the messages of the old generation to have arrived. */
const OUTAGE_MS = 3000;
const TROUBLE_MS = 30_000;

export function restoreAndGoOn(simulation: SimulatedCluster): void {
  const { world, operator, referee } = simulation;
  const { clock, random, log } = world;
  const beforeFaults = log.events.length;
  for (let left = random.between(3, 20); left > 0; left--) {
    operator.send(useInstance(world));
    do clock.pass(random.duration(20, 2000));
    while (!operator.isIdle);
  }
  for (const program of SERVICES.flatMap((service) => world.all(service))) crash(world, program, OUTAGE_MS);
  clock.pass(OUTAGE_MS / 2);

  referee.holdTo([nothingRunsTwice, restoreKeepsAll]);
  restore(world, random.between(random.chance(0.5) ? beforeFaults : 1, log.events.length));
  simulation.settle(() => referee.whatIsUnsettled);

  // Fences must hold, although the slots have marks from epochs that the log has lost.
  referee.holdTo([nothingRunsTwice]);
  clock.pass(scheduleFaults(simulation, TROUBLE_MS));
  simulation.settle(() => referee.whatIsUnsettled);
}

function restore(world: World, about: number): void {
  const { log, random, wallTime: now } = world;
  const lastKept = log.events.find(({ position, command }) => position >= about && command.last)?.position ?? about;
  world.tell({ kind: 'fault', what: `the log loses its events after ${lastKept}` });
  log.shorten(lastKept);
  const cluster = log.truth.copy();
  const command = { type: 'BeginGeneration', seen: { ...endOf(cluster), position: lastKept + 1 } } as const;
  const inputs = { now, newId: random.id, pastAnswers: new Map(), pastRuns: log.runs };
  log.append(log.truth.head, decideBatch(cluster, [{ command, actor: 'admin' }], inputs).events);
}
