// An instance names the hosts that have its files, and the one that it is pinned to. When such a host is removed, its id
// is written into those names. A later host of the same name then gets none of the instance's runs, jobs or purges.
import { type Cluster, type ClusterFact, type Owner, ownerAt } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { sameStateStep, type StepFact, withDetails } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { Steps, type Transition } from '../../entities/instance/steps';
import type { VolumeFact } from '../../entities/volume/volume';
import { VolumeEdits } from '../volumes/edits';

/** No host can have such a name. */
const removedName = ({ name, id }: Pick<Owner, 'name' | 'id'>): string => `${name}[removed:${id}]`;

/** What a pin that was made at a position has become, if its host has been removed since. */
export function removedPin({ former }: Cluster, name: string | null, since: number): string | null {
  const host = former.host.named(name ?? '').find(({ serial, position }) => serial <= since && since < position);
  return host ? removedName(host) : null;
}

const hostsNamedBy = ({ home, unconverted, memory, spec }: Instance): string[] =>
  [home, memory?.host, spec.host, ...(unconverted?.visited ?? [])].filter((host) => typeof host === 'string');

export const namesHost = (instance: Instance, host: string): boolean => hostsNamedBy(instance).includes(host);

const renamed = (hosts: readonly string[], from: string, to: string): string[] => [
  ...new Set(hosts.map((host) => (host === from ? to : host))),
];

/** `earlier` are the facts of the same command so far. */
function rehomeVolumes(cluster: Cluster, from: string, to: string, earlier: readonly ClusterFact[]): VolumeFact[] {
  const edits = new VolumeEdits(cluster, earlier);
  for (const { id } of cluster.volumes.values()) {
    const volume = edits.get(id);
    if (volume?.visited.includes(from) && !volume.removed)
      edits.change(volume, {
        visited: renamed(volume.visited, from, to),
        host: volume.host === from ? to : volume.host,
      });
  }
  return edits.facts;
}

export const forgetHostInVolumes = (cluster: Cluster, host: Owner, earlier: readonly ClusterFact[]): VolumeFact[] =>
  rehomeVolumes(cluster, host.name, removedName(host), earlier);

const rehome =
  (from: string, to: string): Transition =>
  (instance) => {
    if (!namesHost(instance, from)) return null;
    const { home, unconverted, memory, spec } = instance;
    const fact = sameStateStep('instance.rehomed', instance, {
      home: home === from ? to : home,
      ...(unconverted?.visited && { unconverted: { visited: renamed(unconverted.visited, from, to) } }),
      memory: memory?.host === from ? { ...memory, host: to } : memory,
    });
    return withDetails(fact, { from, to, ...(spec.host === from && { spec: { host: to } }) });
  };

export const forgetHost = (host: Owner): Transition => rehome(host.name, removedName(host));

/** For the hosts that a release before 0.2.0 removed, which left their names as they were. */
export function forgetRemovedHosts(cluster: Cluster): StepFact[] {
  const steps = new Steps();
  if (cluster.former.host.size === 0) return [];
  for (const instance of cluster.instances.values()) {
    for (const name of hostsNamedBy(instance)) {
      const host = ownerAt(cluster, 'host', name, instance.position);
      if (host && !cluster.hosts.get(host.id)) steps.take(instance, forgetHost(host));
    }
  }
  return steps.facts;
}

/** A machine that was removed joins again under its name, from the folder that has the files. */
export function regainHost(cluster: Cluster, { name }: Host, formerId: string | undefined): ClusterFact[] {
  const former = cluster.former.host.named(name).find(({ id }) => id === formerId);
  if (!former) return [];
  const move = rehome(removedName(former), name);
  const steps = [...cluster.instances.values()].flatMap((instance) => move(instance) ?? []);
  return [...steps, ...rehomeVolumes(cluster, removedName(former), name, [])];
}
