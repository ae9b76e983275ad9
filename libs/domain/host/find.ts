import type { Cluster } from '../cluster';
import { type Context, type Decision, isRefused, type Refused, theOne } from '../decision';
import { streamOf } from '../entity';
import type { ClusterFact } from '../events';
import type { Host } from './host';

export type HostRef = Readonly<{ host: string }>;

export const findHost = (cluster: Cluster, ref: string, field?: string): Host | Refused =>
  theOne(cluster.hosts.matching(ref), 'host', ref, field);

export const hostStream = ({ id }: Host): string => streamOf('host', id);

type Rule<Command> = (host: Host, command: Command, cluster: Cluster, context: Context) => ClusterFact[] | Refused;

/** Makes a decider of a rule about one host, which it finds and answers with. */
export const aboutHost =
  <Command extends HostRef>(rule: Rule<Command>) =>
  (cluster: Cluster, command: Command, context: Context): Decision => {
    const host = findHost(cluster, command.host);
    if (isRefused(host)) return host;
    const facts = rule(host, command, cluster, context);
    return isRefused(facts) ? facts : { ok: true, facts, subjects: [hostStream(host)] };
  };
