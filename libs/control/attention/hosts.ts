import { type Host, hostState, drainProgressOf, isShuttingDown } from '#libs/domain';
import type { Rule } from './rule';

const contested: Rule<Host> = ({ name }, { signals }) =>
  signals.contested.includes(name) ? 'two agents claim it, and the older is ignored' : null;

const wayOut = ({ name }: Host, held: number): string =>
  held > 0
    ? `Start its agent again. If the machine is off, \`drover host fence ${name}\` lets go of its instances`
    : `Start its agent again. If it is gone for good, \`drover host remove ${name}\` forgets it`;

const absent: Rule<Host> = (host, { cluster, signals }) => {
  const { name, profile } = host;
  if (host.awaited) return 'it has yet to say what it runs, since the log was restored';
  const held = cluster.instances.on(name).instances.size;
  if (host.liveness !== 'up' && isShuttingDown(host))
    return `shut down, and not back yet${held > 0 ? `; instances on it: ${held}` : ''}. ${wayOut(host, held)}`;
  switch (hostState(host, cluster.root)) {
    case 'up':
      return null;
    case 'new':
      return `no agent has reported yet. \`drover host join-token ${name}\` prints the command that starts one`;
    case 'down': {
      const fence = signals.fenceOf(name);
      return `silent; instances on it: ${held}${fence === null ? '' : `; ${fence}`}. ${wayOut(host, held)}`;
    }
    case 'fenced':
      return `fenced, and not back yet${held > 0 ? `; instances that wait for it: ${held}` : ''}. ${wayOut(host, held)}`;
    case 'version-mismatch':
      return `its agent (${profile?.version ?? '?'}) does not work with drover ${cluster.root.release}`;
  }
};

const blockedDrain: Rule<Host> = (host, { cluster }) =>
  host.drain && host.liveness === 'up' && drainProgressOf(cluster, host, host.drain).state === 'blocked'
    ? `its drain is blocked. \`drover host show ${host.name}\` says by what`
    : null;

const withoutStorage: Rule<Host> = ({ liveness, profile }) =>
  liveness === 'up' && profile?.storageFault !== undefined
    ? `${profile.storageFault}, so its guests cannot use their shared disks. Mend that mount or its server`
    : null;

const unfenceable: Rule<Host> = ({ liveness, profile }) =>
  liveness === 'up' && profile?.fencingFault && profile.storageFault === undefined
    ? `it takes no ha instances: ${profile.fencingFault}`
    : null;

export const HOST_RULES: readonly Rule<Host>[] = [contested, absent, blockedDrain, withoutStorage, unfenceable];
