// The three degrees of losing a host: it is silent, it is known to be off, it is gone for good.
import type { Cluster } from '../cluster';
import { refuse } from '../decision';
import { endJob } from '../disk/jobs';
import type { ClusterFact } from '../events';
import { aboutHost, type HostRef, hostStream } from '../host/find';
import type { Host } from '../host/host';
import { hostedStep } from '../instance/hosted';
import type { Instance } from '../instance/instance';
import { type Move, Steps } from '../instance/steps';
import { destroyed, stopped, withoutRemnants } from '../instance/unhosted';
import { abortMigration } from '../migration/outcome';
import { listNames } from '../text';

export type MarkHostDown = HostRef & Readonly<{ epoch: number }>;
export type RemoveHost = HostRef & Readonly<{ force?: boolean }>;

/** Every instance that has a run or a job on the host. */
function involvedWith(cluster: Cluster, { name }: Host): Instance[] {
  const { instances, visitors, jobs } = cluster.instances.on(name);
  return [...new Set([...instances.values(), ...visitors.values(), ...jobs.values()])].sort(
    (a, b) => a.serial - b.serial,
  );
}

const takesPart = ({ run, migration }: Instance, host: string): boolean =>
  run?.host === host || migration?.target.host === host;

export const markHostDown = aboutHost<MarkHostDown>((host, { epoch }, cluster) => {
  // In another epoch, the host has come back since this monitor lost it.
  if (host.liveness !== 'up' || host.epoch !== epoch) return [];
  const { name } = host;
  const abort: Move = (instance) =>
    takesPart(instance, name) ? abortMigration(cluster, `${name} fell silent`)(instance) : null;
  const orphan: Move = (instance) =>
    instance.run?.host === name
      ? hostedStep(cluster, 'instance.orphaned', instance, { run: instance.run }, false)
      : null;
  const steps = new Steps();
  for (const instance of involvedWith(cluster, host)) steps.take(instance, abort, orphan);
  return [{ type: 'host.down', stream: hostStream(host), data: { name, epoch } }, ...steps.facts];
});

export const fenceHost = aboutHost((host, _command, cluster) => {
  const { name, epoch, liveness } = host;
  if (liveness === 'fenced') return [];
  if (liveness !== 'down') return refuse('wrong-state', `${name} is ${liveness}; to be fenced it must be down`);
  return [
    { type: 'host.fenced', stream: hostStream(host), data: { name, epoch } },
    ...endRuns(cluster, host, `its host ${name} was fenced`),
  ];
});

export const removeHost = aboutHost<RemoveHost>((host, { force = false }, cluster) => {
  const { name } = host;
  const involved = new Set(involvedWith(cluster, host));
  const held = [...cluster.instances.values()].filter(
    (instance) => involved.has(instance) || (instance.home === name && instance.spec.storage === 'local'),
  );
  if (held.length > 0 && !force) {
    const names = listNames(held.map(({ spec }) => spec.name));
    return refuse(
      'in-use',
      `${name} holds the runs or disks of ${names}; destroy them, or use force if it is off for good`,
    );
  }
  return [
    ...endRuns(cluster, host, `its host ${name} was removed`),
    { type: 'host.removed', stream: hostStream(host), data: { name } },
  ];
});

/** The operator's word stands in for the host's own report. */
function endRuns(cluster: Cluster, host: Host, reason: string): ClusterFact[] {
  const { name } = host;
  const moves: Move[] = [
    (instance) => (takesPart(instance, name) ? abortMigration(cluster, reason)(instance) : null),
    (instance) =>
      instance.job?.host === name ? endJob({ job: instance.job.id, error: reason, digests: [] })(instance) : null,
    (instance) => {
      if (instance.run?.host !== name) return null;
      return instance.goal === 'destroyed' ? destroyed(instance) : stopped(instance, reason);
    },
    (instance) => withoutRemnants(instance, (remnant) => remnant.host === name),
  ];
  const steps = new Steps();
  for (const instance of involvedWith(cluster, host)) steps.take(instance, ...moves);
  return steps.facts;
}
