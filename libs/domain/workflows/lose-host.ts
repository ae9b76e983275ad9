// The three degrees of losing a host: it is silent, it is known to be off, it is gone for good.
import type { Cluster } from '../cluster';
import { refuse } from '../decision';
import type { ClusterFact } from '../events';
import { aboutHost, type HostRef, hostStream } from '../host/find';
import type { Host } from '../host/host';
import { hostedStep } from '../instance/hosted';
import type { Instance } from '../instance/instance';
import { destroyed, stopped } from '../instance/unhosted';
import { withPurges } from './destroy-instance';

export type MarkHostDown = HostRef & Readonly<{ epoch: number }>;
export type RemoveHost = HostRef & Readonly<{ force?: boolean }>;

const runningOn = (cluster: Cluster, { name }: Host): Instance[] =>
  [...cluster.instances.on(name).instances.values()].sort((a, b) => a.serial - b.serial);

export const markHostDown = aboutHost<MarkHostDown>((host, { epoch }, cluster) => {
  // In another epoch, the host has come back since this monitor lost it.
  if (host.liveness !== 'up' || host.epoch !== epoch) return [];
  const orphans = runningOn(cluster, host).flatMap((instance) =>
    instance.run ? hostedStep(cluster, 'instance.orphaned', instance, { run: instance.run }, false) : [],
  );
  return [{ type: 'host.down', stream: hostStream(host), data: { name: host.name, epoch } }, ...orphans];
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
  const held = [...cluster.instances.values()].filter(
    ({ run, home, spec }) => run?.host === name || (home === name && spec.storage === 'local'),
  );
  if (held.length > 0 && !force) {
    const names = held.slice(0, 5).map(({ spec }) => spec.name);
    const listed =
      held.length > names.length ? `${names.join(', ')} and ${held.length - names.length} more` : names.join(', ');
    return refuse(
      'in-use',
      `${name} holds the runs or disks of ${listed}; destroy them, or use force if it is off for good`,
    );
  }
  return [
    ...endRuns(cluster, host, `its host ${name} was removed`),
    { type: 'host.removed', stream: hostStream(host), data: { name } },
  ];
});

/** The operator's word stands in for the host's own report. */
function endRuns(cluster: Cluster, host: Host, reason: string): ClusterFact[] {
  const ends = runningOn(cluster, host).map((instance) =>
    instance.goal === 'destroyed' ? destroyed(instance) : stopped(instance, reason),
  );
  return withPurges(cluster, ends);
}
