import { streamOf } from '../../basics/entity';
import { isRefused, refuse } from '../../basics/refusal';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { type Host, type HostOptions, hostStream, type Invitation } from '../../entities/host/host';
import { lastKeptOf } from '../../entities/root/root';
import { findProjects } from '../tenancy/projects';
import { aboutHost, type HostRef } from './find';
import { regainHost } from './rehome';

export const JOIN_TOKEN_LIFE_MS = 24 * 3600 * 1000;

export type RegisterHost = Partial<HostOptions> & Readonly<{ name: string; joinHash: string }>;
export type JoinHost = HostRef &
  Readonly<{ joinHash: string; tokenHash: string; natsKey: string; previousHash?: string; previousHost?: string }>;

const invitation = (hash: string, now: number): Invitation => ({ hash, expiresAt: now + JOIN_TOKEN_LIFE_MS });

export function registerHost(cluster: Cluster, command: RegisterHost, { now, newId }: Context): Decision {
  const { name, roles = ['*'], cpuPool = null, labels = {} } = command;
  if (cluster.hosts.named(name).length > 0) {
    const advice = 'change it, or give it a new join token';
    return refuse('name-taken', `the host "${name}" is already registered; ${advice}`, 'name');
  }
  const projects = command.projects ? findProjects(cluster, command.projects, 'projects') : null;
  if (projects && isRefused(projects)) return projects;
  const stream = streamOf('host', newId());
  const data = { name, roles, cpuPool, labels, projects };
  const registered = { type: 'host.registered', stream, data, private: invitation(command.joinHash, now) } as const;
  // It may be one that the lost events had registered, with guests on it.
  const awaited = { type: 'host.awaited', stream, data: { name } } as const;
  return accept(cluster.root.recovering ? [registered, awaited] : [registered], [stream]);
}

export const inviteHost = aboutHost<Readonly<{ joinHash: string }>>((host, { joinHash }, _cluster, { now }) => [
  { type: 'host.invited', stream: hostStream(host), data: { name: host.name }, private: invitation(joinHash, now) },
]);

export function joinHost(cluster: Cluster, command: JoinHost, { now }: Context): Decision {
  const { host: id, joinHash, tokenHash, natsKey, previousHash } = command;
  const host = cluster.hosts.get(id);
  const invited = host?.secrets.invitation;
  if (!host || invited?.hash !== joinHash || invited.expiresAt < now) {
    const advice = 'get a new one with `drover host join-token`';
    return refuse('unauthenticated', `it is wrong, used or expired; ${advice}`, 'token');
  }
  // An agent with another folder would not find those guests, and they would be started again.
  const { instances, visitors } = cluster.instances.on(host.name);
  if (instances.size + visitors.size > 0 && !host.awaited && !mayBeItsFolder(cluster, host, previousHash)) {
    const advice = 'join from that folder, or drain or fence the host';
    return refuse('in-use', `${host.name} has guests that another agent's folder knows of; ${advice}`);
  }
  const stream = hostStream(host);
  const joined = { type: 'host.joined', stream, data: { name: host.name, natsKey }, private: { tokenHash } } as const;
  return accept([joined, ...regainHost(cluster, host, command.previousHost)], [stream]);
}

/** A token that was handed out in the lost part of the log cannot be checked. */
const mayBeItsFolder = ({ root }: Cluster, { secrets, joinedIn }: Host, previousHash: string | undefined): boolean =>
  previousHash === secrets.tokenHash ||
  (previousHash !== undefined && root.pastGenerations.length > 0 && joinedIn <= lastKeptOf(root));
