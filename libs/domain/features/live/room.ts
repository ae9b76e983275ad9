import { describeMisfits, findGrowthMisfits } from '#libs/placement';
import { refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { heldSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { hostPortsOf } from '../../entities/instance/ports';
import { roomOf } from '../placement/demand';

/** Each host that holds room for it must have what the change adds, whether or not that can be applied live. */
export function checkRoomToGrow(cluster: Cluster, before: Instance, after: Instance): Refused | null {
  const [had, held] = [heldSpecOf(before), heldSpecOf(after)];
  const ownPorts = hostPortsOf([...had.forwards, ...(before.run?.forwards ?? [])]);
  const more = {
    cores: held.cores - had.cores,
    memoryMiB: held.memoryMiB - had.memoryMiB,
    ports: hostPortsOf(held.forwards).filter((port) => !ownPorts.includes(port)),
  };
  for (const run of [before.run, before.migration?.target]) {
    const [host] = run ? cluster.hosts.named(run.host) : [];
    const misfits = host ? findGrowthMisfits(roomOf(cluster, host), more) : [];
    if (host && misfits.length > 0)
      return refuse('no-room', `${host.name} has no room for what this adds: ${describeMisfits(misfits)}`);
  }
  return null;
}
