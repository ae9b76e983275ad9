// The two ends of a migration, of which the log accepts one. Either way, the run that loses becomes a leftover run.
import { type ReasonData, worded } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import { type StepFact, withDetails } from '../../entities/instance/events';
import type { Instance, LeftoverRun, Migration, Run } from '../../entities/instance/instance';
import type { Transition } from '../../entities/instance/steps';
import { filesOfVolume } from '../../entities/volume/volume';
import type { HostFile } from '../../values/stored-file';
import { copiedFilesOf, disksOf } from '../volumes/disks';
import { stepWithRun } from './with-run';

export function leftoverOf(instance: Instance, { id, host, guarded }: Run, files: readonly HostFile[]): LeftoverRun {
  const { cores, memoryMiB } = appliedSpecOf(instance);
  return { id, host, guarded, cores, memoryMiB, files };
}

function switchOver(cluster: Cluster, instance: Instance, source: Run, { target, copyTo }: Migration): StepFact {
  const { host } = target;
  const replaced = disksOf(cluster, instance).filter(({ movingTo }) => movingTo);
  const { runningSince, addresses, poll, health } = source;
  const fact = stepWithRun(cluster, 'instance.migrated', instance, {
    run: { ...target, runningSince, addresses, poll, health, arriving: true, cameFrom: source.host },
    migration: null,
    remnants: [...instance.remnants, leftoverOf(instance, source, replaced.flatMap(filesOfVolume))],
    home: host,
  });
  const spec = { storage: copyTo ?? instance.spec.storage, host: instance.spec.host && host };
  return withDetails(fact, { from: source.host, to: host, spec });
}

export const failedTargets = ({ evacuations }: Run, drain: number | null): readonly string[] =>
  evacuations?.drain === drain ? evacuations.failedOn : [];

export type AbortOptions = Readonly<{ targetHasEnded?: boolean; cancelled?: boolean }>;

/** Does nothing to an instance that is not migrating. */
export const abortMigration =
  (cluster: Cluster, why: string, { targetHasEnded = false, cancelled = false }: AbortOptions = {}): Transition =>
  (instance) => {
    const { run, migration, remnants } = instance;
    if (!run || !migration) return null;
    const { target, drain, phase } = migration;
    const failedOn = [...failedTargets(run, drain), target.host];
    const evacuations =
      drain === null || (phase === 'queued' && !cancelled) ? run.evacuations : { drain, failedOn, cancelled };
    const failure: ReasonData = {
      code: `migration-${cancelled ? 'cancelled' : 'failed'}`,
      to: target.host,
      error: why,
    };
    const mayExist = phase !== 'queued' && !targetHasEnded;
    const fact = stepWithRun(cluster, 'instance.migration-aborted', instance, {
      run: { ...run, setback: worded(failure), evacuations },
      migration: null,
      remnants: mayExist ? [...remnants, leftoverOf(instance, target, copiedFilesOf(cluster, instance))] : remnants,
    });
    return withDetails(fact, { to: target.host, error: why });
  };

export const progressed = (cluster: Cluster, instance: Instance, run: Run, migration: Migration): StepFact =>
  migration.sent && migration.received
    ? switchOver(cluster, instance, run, migration)
    : stepWithRun(cluster, 'instance.migration-progressed', instance, { run, migration });
