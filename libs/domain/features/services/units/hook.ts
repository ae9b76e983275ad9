// The beginning and the end of a hook. The guest keeps a mark for each id, so one that is ordered again, by a new agent
// or after a migration, is never run twice.
import { jsonBytesOf } from '../../../basics/text';
import type { Cluster, ClusterFact, Context } from '../../../cluster';
import type { Instance } from '../../../entities/instance/instance';
import type { Relation, RelationSettings } from '../../../entities/relation/relation';
import {
  type DueHook,
  type Hook,
  hookNameOf,
  type Unit,
  unitAfter,
  type UnitChange,
  unitFact,
  type UnitState,
} from '../../../entities/unit/unit';
import { type EarlierHooks, formatPorts, type HookEffects, type HookReport } from '../../../values/hook-report';
import { serviceOf } from '../find';
import { leaveRelation, publishSettings, settingsIn } from './membership';
import { changeAfter, nextHook } from './next-hook';
import { Series, seriesFrom } from './series';

const MAX_SETTINGS_BYTES = 64 * 1024;

const about = (due: DueHook): Readonly<{ hook: string; remote?: string }> => ({
  hook: hookNameOf(due),
  ...('remote' in due && { remote: due.remote }),
});

export function beginHook(cluster: Cluster, unit: UnitState, due: DueHook, { newId }: Context): ClusterFact {
  const { debug } = unit;
  const heldFor = debug?.hooks.some((hook) => hook === '*' || hook === hookNameOf(due)) ? debug.session : null;
  const { charm } = due.kind === 'install' || due.kind === 'upgrade-charm' ? serviceOf(cluster, unit) : unit;
  const owesUpgrade = unit.owesUpgrade || due.kind === 'upgrade-charm';
  const { series, ...summarized } = seriesFrom(cluster, unit, due) ?? {};
  const hook = { id: newId(), duty: due, heldFor, ...(series && { series }) };
  return unitFact('unit.hook-begun', unit, { hook, retry: null, charm, owesUpgrade, ...summarized }, about(due));
}

export const unitAwaiting = (cluster: Cluster, { id }: Instance, report: HookReport | undefined): Unit | undefined =>
  report && cluster.units.of(id).find(({ hook }) => hook?.id === report.hook);

/** The hook that a report is about, and what those before it in its series have done. */
type LastHook = Readonly<{ duty: DueHook; before: UnitChange; count: number }>;

function lastOf(series: Series | undefined, hook: Hook, earlier: EarlierHooks | undefined, at: number): LastHook {
  if (!series || !earlier) return { duty: series?.hookAt(0) ?? hook.duty, before: {}, count: 0 };
  const { outputs, workload, applicationVersion } = earlier;
  const count = Math.min(earlier.count, series.length - 1);
  const earlierRecords = outputs
    .filter(({ index }) => index < count)
    .map(({ index, output }) => ({ remote: null, ...about(series.hookAt(index)), at, error: null, output }));
  const before = {
    ...series.toldBefore(count),
    ...(earlierRecords.length > 0 && { earlierRecords }),
    ...(workload && { workload }),
    ...(applicationVersion !== undefined && { applicationVersion }),
  };
  return { duty: series.hookAt(count), before, count };
}

export function hookEnded(cluster: Cluster, instance: Instance, report: HookReport, context: Context): ClusterFact[] {
  const unit = unitAwaiting(cluster, instance, report);
  if (!unit?.hook) return [];
  const { duty: due, before, count } = lastOf(Series.of(cluster, unit), unit.hook, report.earlier, context.now);
  const details = { ...about(due), ...(count > 0 && { earlierHooks: count }) };
  const { effects = {}, output } = report;
  const settings = settingsAfter(cluster, unit, effects);
  const isTooLarge = [...settings.values()].some((each) => jsonBytesOf(each) > MAX_SETTINGS_BYTES);
  const error =
    report.error ?? (isTooLarge ? `its settings in a relation would be over ${MAX_SETTINGS_BYTES / 1024} KiB` : null);
  const record = { remote: null, ...about(due), at: context.now, error, output };
  if (error !== null) {
    const failed = { ...before, hook: null, failure: { duty: due, error }, record };
    return [unitFact('unit.hook-failed', unit, failed, { ...details, error })];
  }

  const { ports, workload, applicationVersion } = effects;
  const status: UnitChange = {
    ...before,
    hook: null,
    ...changeAfter(unit, due),
    ...(output !== null && { record }),
    ...(ports && { ports }),
    ...(workload && { workload }),
    ...(applicationVersion !== undefined && { applicationVersion }),
  };
  const opened = ports && { ports: ports.map(formatPorts) };
  const succeeded = unitFact('unit.hook-succeeded', unit, status, { ...details, ...opened });
  const left = due.kind === 'broken' ? due.relation : null;
  const published = [...settings].flatMap(([relation, each]) =>
    relation.id === left ? [] : publishSettings(relation, unit, each),
  );
  return [
    succeeded,
    ...published,
    ...(left === null ? [] : leaveRelation(cluster, left, unit)),
    ...beginNextHook(cluster, instance, unitAfter(unit, succeeded), context),
  ];
}

/** Saves a round through the orchestrator for each hook of a long series. Units that share a guest take turns there. */
function beginNextHook(cluster: Cluster, instance: Instance, unit: UnitState, context: Context): ClusterFact[] {
  const due =
    instance.state === 'running' && cluster.units.of(instance.id).length === 1 ? nextHook(cluster, unit) : null;
  return due ? [beginHook(cluster, unit, due, context)] : [];
}

function settingsAfter(cluster: Cluster, unit: UnitState, effects: HookEffects): Map<Relation, RelationSettings> {
  const { settings = [] } = effects;
  const changed = new Map<Relation, RelationSettings>();
  for (const relation of settings.length > 0 ? cluster.relations.of(unit.service) : []) {
    const pairs = settings.flatMap(({ relation: number, key, value }) =>
      number === relation.serial ? [[key, value] as const] : [],
    );
    const merged = new Map([...Object.entries(settingsIn(relation, unit.name)), ...pairs]);
    if (pairs.length > 0) changed.set(relation, Object.fromEntries([...merged].filter(([, value]) => value !== '')));
  }
  return changed;
}
