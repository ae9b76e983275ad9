import type { Explanation, InstanceView, VolumeView } from '#libs/contract';
import { FIELDS, type PlainField } from '#libs/instance-fields';
import {
  age,
  aside,
  coresOf,
  disksOf,
  forwardsOf,
  guestWordOf,
  hardwareOf,
  instanceCondition,
  keyValues,
  marks,
  mebibytes,
  memoryOf,
  moment,
  pendingChangesOf,
  progressOf,
  nicsOf,
  tally,
  toned,
  volumeOptionsOf,
} from '#libs/notation';
import { type Line, sheet, type Span, table } from '../core/output';
import { sizeAndLocationOf } from '../volumes/views';
import { optionsOf, rowsOf } from './fields';

/** More instances than this are summed up rather than named. */
const MOST_NAMED = 10;

export type InstanceSummary = Pick<InstanceView, 'state' | 'driver'>;

const isSimulated = ({ driver }: InstanceSummary): boolean => driver === 'sim';

const caveats = (instance: InstanceView): string =>
  aside(marks({ simulated: isSimulated(instance), stale: instance.stale }));

const percentSent = ({ migration }: InstanceView): string =>
  typeof migration?.percent === 'number' ? `${Math.floor(migration.percent)}%` : '';

/** Such as `to local-2 (sending, 42%)`. */
function migrationOf(instance: InstanceView): string {
  if (!instance.migration) return '';
  const { to, phase } = instance.migration;
  return `to ${to}${aside([phase, percentSent(instance)].filter(Boolean).join(', '))}`;
}

/** Its type, the end of the key, and its comment. */
const abridged = (key: string): string => key.replace(/ \S+(\S{12})/, ' …$1');

function pollOf(instance: InstanceView): Line[] {
  const { poll } = instance;
  if (!poll) return [];
  if (poll.error === null) return [guestWordOf(instance) ?? ''];
  const lastGood = poll.lastGoodAt ? `last good at ${moment(poll.lastGoodAt)}: ${poll.status}` : 'none has worked yet';
  return [[toned('bad', 'failing'), `: ${poll.error}`], lastGood];
}

export const memberHealth = ({ member }: InstanceView): Span[] => [
  member?.healthy ? toned('good', 'healthy') : toned('busy', 'not healthy'),
  member?.outdated ? ', outdated' : '',
];

/** Ages count up to `now`. */
export const instanceTableAt = (now?: number): ((items: readonly InstanceView[]) => Line[]) =>
  table<InstanceView>({
    NAME: ({ name }) => name,
    STATE: (instance) => [instanceCondition(instance), caveats(instance)],
    HOST: ({ host }) => host,
    IMAGE: ({ image }) => image,
    CORES: ({ cores }) => cores,
    MEMORY: ({ memoryMiB }) => mebibytes(memoryMiB),
    AGE: ({ createdAt }) => age(createdAt, now),
    MIGRATION: migrationOf,
    FORWARDS: (instance) => forwardsOf(instance).join(', '),
    REASON: ({ reason }) => reason,
  });

export const instanceTable = instanceTableAt();

const volumeLine = (volume: VolumeView): string =>
  `${volume.name} as ${volume.shortName ?? ''}, ${sizeAndLocationOf(volume)}${aside(volumeOptionsOf(volume))}`;

/** Without a schedule, the defaults of its terms say nothing. */
const idleFieldsOf = (instance: InstanceView): PlainField[] =>
  (['snapshotZone', 'snapshotKeep'] as const).filter(
    (name) => instance.snapshotSchedule === null && instance[name] === FIELDS[name].default,
  );

export const instanceSheet = (instance: InstanceView, volumes: readonly VolumeView[] = [], backup?: Line): Line[] =>
  sheet({
    Name: instance.name,
    State: [instanceCondition(instance), caveats(instance)],
    Reason: instance.reason,
    Pending: { lines: pendingChangesOf(instance) },
    Host: instance.host,
    Migration: migrationOf(instance),
    Job: instance.job && instance.job + aside(instance.jobId ?? ''),
    Addresses: instance.addresses.join(', '),
    'Guest says': { lines: pollOf(instance) },
    NICs: { lines: nicsOf(instance) },
    Forwards: forwardsOf(instance).join(', '),
    Image: instance.image,
    ...rowsOf(instance, [
      'cpu',
      'cores',
      'memoryMiB',
      'diskMiB',
      'storage',
      'role',
      'priority',
      'apart',
      ...idleFieldsOf(instance),
    ]),
    Hardware: hardwareOf(instance),
    CPU: instance.cpu,
    Cores: coresOf(instance),
    Memory: memoryOf(instance),
    Disks: disksOf(instance).join(', '),
    CDs: instance.cdroms.map((image) => image ?? 'empty').join(', '),
    Storage: instance.storage + (instance.diskHost ? `, on ${instance.diskHost}` : ''),
    Volumes: { lines: volumes.map(volumeLine) },
    'Newest backup': backup,
    'SSH keys': { lines: instance.sshKeys.map(abridged) },
    Labels: keyValues(instance.labels),
    Group: instance.group,
    'Logical id': instance.logicalId,
    Member: instance.member && [...memberHealth(instance), instance.member.reason ? `: ${instance.member.reason}` : ''],
    Role: instance.role,
    Priority: instance.priority,
    'Pinned to': instance.pinnedHost,
    'Host labels': keyValues(instance.hostLabels),
    Apart: instance.apart,
    Hints: keyValues(instance.hints),
    // The first four keys only set the order.
    Options: marks({ autostart: false, ha: false, protected: false, manual: false, ...optionsOf(instance) }),
    Progress: progressOf(instance),
    Project: instance.project,
    Created: `${moment(instance.createdAt)} by ${instance.user}`,
    UUID: instance.uuid,
    Id: instance.id,
    Run: instance.run,
  });

/** Such as `web-1 is running on local-1`. */
export const statusLine = (instance: InstanceView, is = 'is'): Line => [
  `${instance.name} ${is} `,
  instanceCondition(instance),
  instance.host ? ` on ${instance.host}` : '',
  aside(percentSent(instance) || progressOf(instance)),
  caveats(instance),
  instance.reason ? `: ${instance.reason}` : '',
];

/** Such as `200 instances: 150 running, 50 starting`. */
export function countByState(instances: readonly InstanceSummary[]): string {
  const counts: Record<string, number> = {};
  for (const { state: name } of instances) counts[name] = (counts[name] ?? 0) + 1;
  const noun = instances.length === 1 ? 'instance' : 'instances';
  return `${instances.length} ${noun}${instances.every(isSimulated) ? ' (simulated)' : ''}: ${tally(counts)}`;
}

/** Where an action has left its instances, and how to reach them. */
export function outcome(instances: readonly InstanceView[]): Line[] {
  if (instances.length > MOST_NAMED) return [countByState(instances)];
  return instances.flatMap((instance) => [
    statusLine(instance),
    ...(instance.state === 'running' ? forwardsOf(instance).map((forward) => `  ${forward}`) : []),
  ]);
}

export const fitTable = table<Explanation['hosts'][number]>({
  HOST: ({ host }) => host,
  FITS: ({ fits }) => (fits ? toned('good', 'yes') : toned('bad', 'no')),
  REASON: ({ reason }) => reason,
});
