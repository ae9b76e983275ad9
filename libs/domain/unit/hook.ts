// The beginning and the end of a hook. The guest keeps a mark for each id, so one that is ordered again, by a new agent
// or after a migration, is never run twice.
import type { Cluster } from '../cluster';
import type { Context } from '../decision';
import type { ClusterFact } from '../events';
import type { Instance } from '../instance/instance';
import type { Relation, RelationSettings } from '../relation/relation';
import { serviceOf } from '../service/find';
import { jsonBytesOf } from '../text';
import { discharged, nextDuty } from './duty';
import { formatPorts, type EarlierHooks, type HookEffects, type HookReport } from './report';
import { leaving, publishing, settingsIn } from './scope';
import { Series, seriesFrom } from './series';
import {
  type Duty,
  type Hook,
  hookNameOf,
  type Unit,
  unitAfter,
  type UnitChange,
  unitFact,
  type UnitState,
} from './unit';

const MAX_SETTINGS_BYTES = 64 * 1024;

const about = (duty: Duty): Readonly<{ hook: string; remote?: string }> => ({
  hook: hookNameOf(duty),
  ...('remote' in duty && { remote: duty.remote }),
});

export function beginning(cluster: Cluster, unit: UnitState, duty: Duty, { newId }: Context): ClusterFact {
  const { debug } = unit;
  const heldFor = debug?.hooks.some((hook) => hook === '*' || hook === hookNameOf(duty)) ? debug.session : null;
  const { charm } = duty.kind === 'install' || duty.kind === 'upgrade-charm' ? serviceOf(cluster, unit) : unit;
  const owesUpgrade = unit.owesUpgrade || duty.kind === 'upgrade-charm';
  const { series, ...summarized } = seriesFrom(cluster, unit, duty) ?? {};
  const hook = { id: newId(), duty, heldFor, ...(series && { series }) };
  return unitFact('unit.hook-begun', unit, { hook, retry: null, charm, owesUpgrade, ...summarized }, about(duty));
}

export const unitAwaiting = (cluster: Cluster, { id }: Instance, report: HookReport | undefined): Unit | undefined =>
  report && cluster.units.of(id).find(({ hook }) => hook?.id === report.hook);

/** The hook that a report is about, and what those before it in its series have done. */
function lastOf(
  series: Series | undefined,
  hook: Hook,
  earlier: EarlierHooks | undefined,
  at: number,
): Readonly<{ duty: Duty; before: UnitChange; count: number }> {
  if (!series || !earlier) return { duty: series?.dutyAt(0) ?? hook.duty, before: {}, count: 0 };
  const { outputs, workload, applicationVersion } = earlier;
  const count = Math.min(earlier.count, series.length - 1);
  const earlierRecords = outputs
    .filter(({ index }) => index < count)
    .map(({ index, output }) => ({ remote: null, ...about(series.dutyAt(index)), at, error: null, output }));
  const before = {
    ...series.toldBefore(count),
    ...(earlierRecords.length > 0 && { earlierRecords }),
    ...(workload && { workload }),
    ...(applicationVersion !== undefined && { applicationVersion }),
  };
  return { duty: series.dutyAt(count), before, count };
}

export function hookEnded(cluster: Cluster, instance: Instance, report: HookReport, context: Context): ClusterFact[] {
  const unit = unitAwaiting(cluster, instance, report);
  if (!unit?.hook) return [];
  const { duty, before, count } = lastOf(Series.of(cluster, unit), unit.hook, report.earlier, context.now);
  const particulars = { ...about(duty), ...(count > 0 && { earlierHooks: count }) };
  const { effects = {}, output } = report;
  const settings = settingsAfter(cluster, unit, effects);
  const isTooLarge = [...settings.values()].some((each) => jsonBytesOf(each) > MAX_SETTINGS_BYTES);
  const error =
    report.error ?? (isTooLarge ? `its settings in a relation would be over ${MAX_SETTINGS_BYTES / 1024} KiB` : null);
  const record = { remote: null, ...about(duty), at: context.now, error, output };
  if (error !== null) {
    const failed = { ...before, hook: null, failure: { duty, error }, record };
    return [unitFact('unit.hook-failed', unit, failed, { ...particulars, error })];
  }

  const { ports, workload, applicationVersion } = effects;
  const status: UnitChange = {
    ...before,
    hook: null,
    ...discharged(unit, duty),
    ...(output !== null && { record }),
    ...(ports && { ports }),
    ...(workload && { workload }),
    ...(applicationVersion !== undefined && { applicationVersion }),
  };
  const succeeded = unitFact('unit.hook-succeeded', unit, status, {
    ...particulars,
    ...(ports && { ports: ports.map(formatPorts) }),
  });
  const left = duty.kind === 'broken' ? duty.relation : null;
  const published = [...settings].flatMap(([relation, each]) =>
    relation.id === left ? [] : publishing(relation, unit, each),
  );
  return [
    succeeded,
    ...published,
    ...(left === null ? [] : leaving(cluster, left, unit)),
    ...following(cluster, instance, unitAfter(unit, succeeded), context),
  ];
}

/** Saves a round through the orchestrator for each hook of a long series. Units that share a guest take turns there. */
function following(cluster: Cluster, instance: Instance, unit: UnitState, context: Context): ClusterFact[] {
  const duty =
    instance.state === 'running' && cluster.units.of(instance.id).length === 1 ? nextDuty(cluster, unit) : null;
  return duty ? [beginning(cluster, unit, duty, context)] : [];
}

function settingsAfter(
  cluster: Cluster,
  unit: UnitState,
  { settings = [] }: HookEffects,
): Map<Relation, RelationSettings> {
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
