// Large relations, whose hooks are ordered in series. The referee's own reading of the order of hooks judges them.
import { charmOf, ServiceHarness } from '#libs/control/orchestrator/services/services.testing';
import { type HookContext, type HookReport, isEventOf, unitReasonOf } from '#libs/domain';
import type { HookRun } from '../host/hooks';
import { Random } from '../world/random';
import { UnitHistory } from './unit-history';

const RING = charmOf('ring', ['peer ring ring', 'provider server store']);
const CLIENT = charmOf('client', ['requirer store store']);

/** Gives each unit's stay in its guest, as its hooks saw it. A hook that is out of order throws. */
function judge(
  harness: ServiceHarness,
  behave: (context: HookContext) => Partial<HookReport> | undefined,
): Map<string, UnitHistory> {
  const isStaying = new Map<string, UnitHistory>();
  const starts = new Map<string, number>();
  harness.script = (context) => {
    const { unit, hook } = context;
    if (hook === 'install') isStaying.set(unit, new UnitHistory((remote) => starts.get(remote) ?? 0));
    if (hook === 'start') starts.set(unit, (starts.get(unit) ?? 0) + 1);
    const said = behave(context);
    const run = { context, outcome: { error: null, ...said } } as HookRun;
    isStaying.get(unit)!.begin(run);
    if (!said?.error) isStaying.get(unit)!.succeed(run);
    return said;
  };
  return isStaying;
}

function expectAllTold(harness: ServiceHarness, isStaying: ReadonlyMap<string, UnitHistory>): void {
  const { cluster } = harness;
  for (const unit of cluster.units.values()) {
    expect(unitReasonOf(cluster, unit)).toBeNull();
    for (const { serial, ends, secrets } of cluster.relations.of(unit.service)) {
      const { service } = ends.find((end) => end.service !== unit.service) ?? unit;
      const others = cluster.units.of(service).filter((other) => other !== unit);
      expect(isStaying.get(unit.name)!.relations.get(serial)?.members).toEqual(
        new Map(others.map(({ name }) => [name, secrets.settings[name]])),
      );
    }
  }
}

test('peers are each told of every other, in a number of events and bytes that grows in step with them', () => {
  const costOf = (units: number) => {
    const harness = new ServiceHarness(4, 64);
    const isStaying = judge(harness, () => undefined);
    harness.deploy(RING, { units });
    expectAllTold(harness, isStaying);
    expect(harness.ran).toHaveLength(units * (3 + 2 * (units - 1)));
    const known = JSON.stringify([...harness.cluster.units.values()]).length;
    harness.ask('RemoveService', { service: 'ring' });
    expect([...isStaying.values()].filter(({ done }) => done.has('stop'))).toHaveLength(units);
    const events = harness.log.filter((event) => isEventOf('unit', event));
    return [events.length, JSON.stringify(events).length, known];
  };
  const [small, large] = [costOf(15), costOf(60)];
  for (const [index, cost] of large.entries()) expect(cost / small[index]!).toBeLessThan(4.5);
});

test.each([1, 2, 3])('series keep the order of hooks through failures, changes and moves: seed %i', (seed) => {
  const random = new Random(seed);
  const harness = new ServiceHarness(4, 64);
  let isRough = true;
  const isStaying = judge(harness, ({ relationId: relation }) => {
    if (!isRough || relation === null || random.chance(0.96)) return undefined;
    if (random.chance(0.2)) return { error: 'it exited 1' };
    return { effects: { settings: random.chance(0.3) ? [{ relation, key: 'k', value: random.id() }] : [] } };
  });
  const resolveAll = () => {
    for (const { name, failure } of [...harness.cluster.units.values()]) {
      if (!failure) continue;
      const retry = random.chance(0.5);
      isStaying.get(name)!.resolve(retry);
      harness.askUnit('ResolveUnit', name, { retry });
    }
  };
  harness.isSlow = () => isRough && random.chance(0.85);
  harness.deploy(RING, { units: 12 });
  harness.deploy(CLIENT, { units: 10 });
  harness.relate('client', 'ring');
  for (let turn = 0; turn < 40; turn++) {
    const name = random.pick(harness.unitNames);
    const [service] = name.split('/');
    random.pick([
      () => harness.ask('AddUnits', { service }),
      () => harness.askUnit('RemoveUnit', name),
      () => [harness.askUnit('UnassignUnit', name), harness.askUnit('AssignUnit', name)],
      resolveAll,
      resolveAll,
    ])();
  }
  isRough = false;
  harness.settle();
  resolveAll();
  expect(harness.log.filter(({ data }) => 'earlierHooks' in data).length).toBeGreaterThan(50);
  expectAllTold(harness, isStaying);
});
