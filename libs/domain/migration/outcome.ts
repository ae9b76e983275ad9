// The two ends of a migration, of which the log accepts one. Either way, the run that loses becomes a remnant.
import type { Cluster } from '../cluster';
import { copiedFilesOf, diskFilesOf } from '../disk/files';
import { saying, type StepFact } from '../instance/events';
import { hostedStep } from '../instance/hosted';
import { type HostFile, type Instance, type Migration, type Remnant, type Run, withHost } from '../instance/instance';
import type { Move } from '../instance/steps';

/** A drain gives up on an instance after this many of its migrations have failed. */
export const MAX_EVACUATIONS = 3;

const remnantOf = ({ spec }: Instance, { id, host }: Run, files: readonly HostFile[]): Remnant => ({
  id,
  host,
  cores: spec.cores,
  memoryMiB: spec.memoryMiB,
  files,
});

export function switchOver(cluster: Cluster, instance: Instance, source: Run, { target, copyTo }: Migration): StepFact {
  const { host } = target;
  const { runningSince, addresses, poll } = source;
  const fact = hostedStep(cluster, 'instance.migrated', instance, {
    run: { ...target, runningSince, addresses, poll, arriving: true },
    migration: null,
    remnants: [...instance.remnants, remnantOf(instance, source, copyTo ? diskFilesOf(instance) : [])],
    home: host,
    ...(copyTo ? { volume: target.id, visited: [host] } : { visited: withHost(instance.visited, host) }),
  });
  const spec = { storage: copyTo ?? instance.spec.storage, host: instance.spec.host && host };
  return saying(fact, { from: source.host, to: host, spec });
}

export type AbortOptions = Readonly<{ targetHasEnded?: boolean; cancelled?: boolean }>;

/** Does nothing to an instance that is not migrating. */
export const abortMigration =
  (cluster: Cluster, why: string, { targetHasEnded = false, cancelled = false }: AbortOptions = {}): Move =>
  (instance) => {
    const { run, migration, remnants } = instance;
    if (!run || !migration) return null;
    const { target, drain, phase } = migration;
    const failedBefore = run.evacuations?.drain === drain ? run.evacuations.failed : 0;
    const evacuations =
      drain === null ? run.evacuations : { drain, failed: cancelled ? MAX_EVACUATIONS : failedBefore + 1 };
    const setback = `the migration to ${target.host} ${cancelled ? 'was cancelled' : 'failed'}: ${why}`;
    const mayExist = phase !== 'queued' && !targetHasEnded;
    const fact = hostedStep(cluster, 'instance.migration-aborted', instance, {
      run: { ...run, setback, evacuations },
      migration: null,
      remnants: mayExist ? [...remnants, remnantOf(instance, target, copiedFilesOf(instance))] : remnants,
    });
    return saying(fact, { to: target.host, error: why });
  };
