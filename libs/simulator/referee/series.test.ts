// Large relations, whose hooks are ordered in series. The referee's own reading of the order of hooks judges them.
import { charmOf, Stable } from '#libs/control/orchestrator/services.testing';
import { type HookContext, type HookReport, isEventOf, unitReasonOf } from '#libs/domain';
import type { HookRun } from '../host/hooks';
import { Dice } from '../world/dice';
import { Stay } from './stay';

const RING = charmOf('ring', ['peer ring ring', 'provider server store']);
const CLIENT = charmOf('client', ['requirer store store']);

/** Gives each unit's stay in its guest, as its hooks saw it. A hook that is out of order throws. */
function judge(stable: Stable, behave: (context: HookContext) => Partial<HookReport> | undefined): Map<string, Stay> {
  const stays = new Map<string, Stay>();
  const starts = new Map<string, number>();
  stable.script = (context) => {
    const { unit, hook } = context;
    if (hook === 'install') stays.set(unit, new Stay((remote) => starts.get(remote) ?? 0));
    if (hook === 'start') starts.set(unit, (starts.get(unit) ?? 0) + 1);
    const said = behave(context);
    const run = { context, outcome: { error: null, ...said } } as HookRun;
    stays.get(unit)!.begin(run);
    if (!said?.error) stays.get(unit)!.succeed(run);
    return said;
  };
  return stays;
}

function expectAllTold(stable: Stable, stays: ReadonlyMap<string, Stay>): void {
  const { cluster } = stable;
  for (const unit of cluster.units.values()) {
    expect(unitReasonOf(cluster, unit)).toBeNull();
    for (const { serial, ends, secrets } of cluster.relations.of(unit.service)) {
      const { service } = ends.find((end) => end.service !== unit.service) ?? unit;
      const others = cluster.units.of(service).filter((other) => other !== unit);
      expect(stays.get(unit.name)!.relations.get(serial)?.members).toEqual(
        new Map(others.map(({ name }) => [name, secrets.settings[name]])),
      );
    }
  }
}

test('peers are each told of every other, in a number of events and bytes that grows in step with them', () => {
  const costOf = (units: number) => {
    const stable = new Stable(4, 64);
    const stays = judge(stable, () => undefined);
    stable.deploy(RING, { units });
    expectAllTold(stable, stays);
    expect(stable.ran).toHaveLength(units * (3 + 2 * (units - 1)));
    const known = JSON.stringify([...stable.cluster.units.values()]).length;
    stable.ask('RemoveService', { service: 'ring' });
    expect([...stays.values()].filter(({ done }) => done.has('stop'))).toHaveLength(units);
    const events = stable.log.filter((event) => isEventOf('unit', event));
    return [events.length, JSON.stringify(events).length, known];
  };
  const [small, large] = [costOf(15), costOf(60)];
  for (const [index, cost] of large.entries()) expect(cost / small[index]!).toBeLessThan(4.5);
});

test.each([1, 2, 3])('series keep the order of hooks through failures, changes and moves: seed %i', (seed) => {
  const dice = new Dice(seed);
  const stable = new Stable(4, 64);
  let isRough = true;
  const stays = judge(stable, ({ relationId: relation }) => {
    if (!isRough || relation === null || dice.chance(0.96)) return undefined;
    if (dice.chance(0.2)) return { error: 'it exited 1' };
    return { effects: { settings: dice.chance(0.3) ? [{ relation, key: 'k', value: dice.id() }] : [] } };
  });
  const resolveAll = () => {
    for (const { name, failure } of [...stable.cluster.units.values()]) {
      if (!failure) continue;
      const retry = dice.chance(0.5);
      stays.get(name)!.resolve(retry);
      stable.askUnit('ResolveUnit', name, { retry });
    }
  };
  stable.isSlow = () => isRough && dice.chance(0.85);
  stable.deploy(RING, { units: 12 });
  stable.deploy(CLIENT, { units: 10 });
  stable.relate('client', 'ring');
  for (let turn = 0; turn < 40; turn++) {
    const name = dice.pick(stable.unitNames);
    const [service] = name.split('/');
    dice.pick([
      () => stable.ask('AddUnits', { service }),
      () => stable.askUnit('RemoveUnit', name),
      () => [stable.askUnit('UnassignUnit', name), stable.askUnit('AssignUnit', name)],
      resolveAll,
      resolveAll,
    ])();
  }
  isRough = false;
  stable.settle();
  resolveAll();
  expect(stable.log.filter(({ data }) => 'earlierHooks' in data).length).toBeGreaterThan(50);
  expectAllTold(stable, stays);
});
