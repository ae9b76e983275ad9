import type { HostView, InvitedHostView } from '#libs/contract';
import {
  aside,
  drainTally,
  drainTone,
  hostCaveats,
  hostCondition,
  isSimulated,
  keyValues,
  marks,
  mebibytes,
  moment,
  tally,
  toned,
} from '#libs/notation';
import { type Line, nameIn, sheet, type Span, table } from '../core/output';

const state = (host: HostView): Span[] => [hostCondition(host), aside(hostCaveats(host))];

/** A host has no size until it reports. */
const ifReported = (host: HostView, text: string): string | null => (host.version === null ? null : text);

const cores = (host: HostView): string | null =>
  ifReported(host, `${host.usedCores} of ${Math.floor(host.cores * host.coreRatio)}`);

const memory = (host: HostView): string | null =>
  ifReported(host, `${mebibytes(host.usedMemoryMiB)} of ${mebibytes(host.memoryMiB)}`);

const free = (amountMiB: number | null): string | null => (amountMiB === null ? null : mebibytes(amountMiB));

const drainOf = ({ drain }: HostView): string | null => drain && drainTally(drain);

/** Each instance that a drain cannot move, and why. */
export const blockers = ({ drain }: HostView): string[] =>
  drain?.blocked.map(({ instance, project, reason }) => `${nameIn(project, instance)}: ${reason}`) ?? [];

export const hostTable = table<HostView>({
  NAME: ({ name }) => name,
  STATE: state,
  INSTANCES: ({ instances }) => instances,
  DRAIN: drainOf,
  CORES: cores,
  MEMORY: memory,
  'DISK FREE': ({ diskFreeMiB }) => free(diskFreeMiB),
  BRIDGES: ({ bridges }) => bridges.join(','),
  ACCELERATOR: (host) => (isSimulated(host) ? null : host.accelerator),
  ROLES: ({ roles }) => roles.join(','),
  'RESERVED FOR': ({ projects }) => projects && (projects.join(',') || 'none'),
  VERSION: ({ version }) => version,
  LABELS: ({ labels }) => keyValues(labels),
});

export const hostSheet = (host: HostView): Line[] =>
  sheet({
    Name: host.name,
    State: state(host),
    Fence: host.fence,
    'Storage fault': host.storageFault,
    'No ha': host.fencingFault,
    Instances: host.instances,
    Drain: drainOf(host),
    'Cannot move': { lines: blockers(host) },
    Cores: cores(host)?.concat(aside(host.coreRatio === 1 ? '' : `${host.coreRatio} for each of its ${host.cores}`)),
    Memory: memory(host),
    'Disk free': free(host.diskFreeMiB),
    'Shared free': free(host.sharedFreeMiB),
    Bridges: host.bridges.join(', '),
    Roles: host.roles.join(', '),
    'Reserved for': host.projects && (host.projects.join(', ') || 'no project'),
    'CPU pool': host.cpuPool,
    Labels: keyValues(host.labels),
    Drivers: host.drivers.join(', '),
    Accelerator: host.accelerator,
    Processor: host.processor,
    'Best CPU model': host.cpuModels[0] ?? null,
    Features: host.features.join(', '),
    Architecture: host.arch,
    Version: host.version,
    Registered: moment(host.createdAt),
    Id: host.id,
  });

export const statusLine = (host: HostView): Line[] => [[`${host.name} is `, ...state(host)]];

/** Such as `local-1 is draining: 3 moved, 2 of 5 still here`. */
export function drainStatusLine(host: HostView): Line {
  const { drain } = host;
  if (drain?.state === 'drained') {
    const counts = tally({ moved: drain.moved, stopped: drain.stopped });
    return [`${host.name} is `, toned(drainTone(drain), 'drained'), drain.stopped > 0 ? `: ${counts}` : ''];
  }
  const caveats = marks({ [host.state]: host.state !== 'up', stale: host.stale, blocked: blockers(host).length > 0 });
  return [`${host.name} is `, toned('busy', 'draining'), aside(caveats), `: ${drainOf(host) ?? ''}`];
}

export const invitation = ({ name, joinToken }: InvitedHostView): Line[] =>
  joinToken === undefined
    ? [`The join token of ${name} was lost on the way. Get another with \`drover host join-token ${name}\`.`]
    : [
        `Run this as root on ${name}. The token works once, within 24 hours:`,
        '',
        `  echo ${joinToken} | drover join`,
        '',
        'On a machine without systemd, give the token to `drover agent --join`.',
      ];
