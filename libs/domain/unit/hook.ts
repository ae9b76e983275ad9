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
import { formatPorts, type HookEffects, type HookReport } from './report';
import { leaving, publishing, settingsIn } from './scope';
import { type Duty, hookNameOf, type Unit, unitAfter, type UnitChange, unitFact, type UnitState } from './unit';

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
  return unitFact(
    'unit.hook-begun',
    unit,
    { hook: { id: newId(), duty, heldFor }, retry: null, charm, owesUpgrade },
    about(duty),
  );
}

export const unitAwaiting = (cluster: Cluster, { id }: Instance, report: HookReport | undefined): Unit | undefined =>
  report && cluster.units.of(id).find(({ hook }) => hook?.id === report.hook);

export function hookEnded(cluster: Cluster, instance: Instance, report: HookReport, context: Context): ClusterFact[] {
  const unit = unitAwaiting(cluster, instance, report);
  if (!unit?.hook) return [];
  const { duty } = unit.hook;
  const { effects = {}, output } = report;
  const settings = settingsAfter(cluster, unit, effects);
  const isTooLarge = [...settings.values()].some((each) => jsonBytesOf(each) > MAX_SETTINGS_BYTES);
  const error =
    report.error ?? (isTooLarge ? `its settings in a relation would be over ${MAX_SETTINGS_BYTES / 1024} KiB` : null);
  const record = { remote: null, ...about(duty), at: context.now, error, output };
  if (error !== null)
    return [
      unitFact('unit.hook-failed', unit, { hook: null, failure: { duty, error }, record }, { ...about(duty), error }),
    ];

  const { ports, workload, applicationVersion } = effects;
  const status: UnitChange = {
    hook: null,
    ...discharged(unit, duty),
    ...(output !== null && { record }),
    ...(ports && { ports }),
    ...(workload && { workload }),
    ...(applicationVersion !== undefined && { applicationVersion }),
  };
  const succeeded = unitFact('unit.hook-succeeded', unit, status, {
    ...about(duty),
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
