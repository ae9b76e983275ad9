// The two ends of a migration, of which the log accepts one. Either way, the run that loses becomes a remnant.
import type { Cluster } from '../cluster';
import { copiedFilesOf, diskFilesOf } from '../disk/files';
import { saying, type StepFact } from '../instance/events';
import { hostedStep } from '../instance/hosted';
import { type HostFile, type Instance, type Migration, type Remnant, type Run, withHost } from '../instance/instance';
import type { Move } from '../instance/steps';

export const remnantOf = ({ spec }: Instance, { id, host, guarded }: Run, files: readonly HostFile[]): Remnant => ({
  id,
  host,
  guarded,
  cores: spec.cores,
  memoryMiB: spec.memoryMiB,
  files,
});

export function switchOver(cluster: Cluster, instance: Instance, source: Run, { target, copyTo }: Migration): StepFact {
  const { host } = target;
  const { runningSince, addresses, poll, health } = source;
  const fact = hostedStep(cluster, 'instance.migrated', instance, {
    run: { ...target, runningSince, addresses, poll, health, arriving: true, cameFrom: source.host },
    migration: null,
    remnants: [...instance.remnants, remnantOf(instance, source, copyTo ? diskFilesOf(instance) : [])],
    home: host,
    ...(copyTo ? { volume: target.id, visited: [host] } : { visited: withHost(instance.visited, host) }),
  });
  const spec = { storage: copyTo ?? instance.spec.storage, host: instance.spec.host && host };
  return saying(fact, { from: source.host, to: host, spec });
}

export const failedTargets = ({ evacuations }: Run, drain: number | null): readonly string[] =>
  evacuations?.drain === drain ? evacuations.failedOn : [];

export type AbortOptions = Readonly<{ targetHasEnded?: boolean; cancelled?: boolean }>;

/** Does nothing to an instance that is not migrating. */
export const abortMigration =
  (cluster: Cluster, why: string, { targetHasEnded = false, cancelled = false }: AbortOptions = {}): Move =>
  (instance) => {
    const { run, migration, remnants } = instance;
    if (!run || !migration) return null;
    const { target, drain, phase } = migration;
    const failedOn = [...failedTargets(run, drain), target.host];
    const evacuations =
      drain === null || (phase === 'queued' && !cancelled) ? run.evacuations : { drain, failedOn, cancelled };
    const setback = `the migration to ${target.host} ${cancelled ? 'was cancelled' : 'failed'}: ${why}`;
    const mayExist = phase !== 'queued' && !targetHasEnded;
    const fact = hostedStep(cluster, 'instance.migration-aborted', instance, {
      run: { ...run, setback, evacuations },
      migration: null,
      remnants: mayExist ? [...remnants, remnantOf(instance, target, copiedFilesOf(instance))] : remnants,
    });
    return saying(fact, { to: target.host, error: why });
  };
