import { type Refused, theOne } from '../../basics/refusal';
import { type Cluster, decidersAbout } from '../../cluster';
import type { Host } from '../../entities/host/host';

export type HostRef = Readonly<{ host: string }>;

export const findHost = (cluster: Cluster, ref: string, field?: string): Host | Refused =>
  theOne(cluster.hosts.matching(ref), 'host', ref, field);

/** Unlike a user's reference, a name in a NATS subject or a run has to match in letter case too. */
export const hostNamed = ({ hosts }: Cluster, name: string): Host | undefined =>
  hosts.named(name).find((host) => host.name === name);

export const aboutHost = decidersAbout('host', (cluster, { host }: HostRef) => findHost(cluster, host));
