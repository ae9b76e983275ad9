// What each of an instance's events says, to a person. Why it happened is for causes.ts.
import { lookUp } from '../../basics/dictionary';
import type { EventOf } from '../../cluster';
import type { EventDetails, InstanceFact, StepFact } from '../../entities/instance/events';
import { SERVICE_ACTORS } from '../../entities/user/user';
import { imageNameOf, type InstanceSpec, type Nic } from '../../values/instance-spec';
import type { HostJobKind } from '../../values/job-kind';

/** For the start of a sentence. A user's name is left as it is. */
export const who = ({ actor }: Readonly<{ actor: string }>): string =>
  SERVICE_ACTORS.includes(actor) ? `The ${actor}` : actor;

/** A reason may or may not end in a full stop of its own. */
export const closed = (text: string): string => text.replace(/\.*$/, '.');

type StepData = StepFact['data'] & Readonly<{ by: string; on: string; why: string }>;

const sizeOf = ({ cores, memoryMiB }: StepData): string =>
  `${cores} ${cores === 1 ? 'core' : 'cores'} and ${memoryMiB} MiB`;

const nicOf = ({ mac, network }: Nic): string => `${mac} on ${network}`;

const changesOf = (spec: Partial<InstanceSpec> = {}): string =>
  Object.entries({
    ...spec,
    ...(spec.cdroms && { cdroms: spec.cdroms.map(imageNameOf) }),
    ...(spec.nics && { nics: spec.nics.map(nicOf) }),
  })
    .map(([field, value]) => `${field} to ${JSON.stringify(value)}`)
    .join(', ');

const JOBS: Readonly<Record<HostJobKind, string>> = {
  clone: 'clone its disks',
  move: 'move its disks',
  attach: 'attach a volume',
  detach: 'detach a volume',
  grow: 'grow its disks',
  snapshot: 'take the snapshot',
  revert: 'put its disks back to the snapshot',
  'delete-snapshot': 'delete the snapshot',
  capture: 'copy out its disks',
  backup: 'back up its disks to the store',
  restore: 'restore its disks from the backup',
  import: 'fill its disks from the files of an import',
};

/** A backup waits for a backup-worker, which is then the actor. */
export const askerOf = ({ askedBy, plan }: EventDetails, by: string): string =>
  plan === undefined ? (askedBy ?? by) : `The plan ${plan}`;

function jobOf({ job = '', snapshot, backup = '', store = '' }: EventDetails): string {
  const work = lookUp(JOBS, job) ?? 'work on its disks';
  if (job === 'backup' || job === 'restore') return `${work} ${job === 'backup' ? store : backup}`;
  return snapshot === undefined || job === 'clone' ? work : `${work} ${snapshot}`;
}

function progressOf({ on, status: { migration } }: StepData): string {
  const target = migration?.target.host ?? 'its target';
  if (migration?.sent) return `${on} had sent all of it to ${target}`;
  if (migration?.received) return `${target} had received all of it`;
  return migration?.phase === 'sending'
    ? `${target} was ready, and ${on} began to send it`
    : `Its turn came to move to ${target}`;
}

function stoppingOf({ by, status: { goal, run } }: StepData): string {
  if (goal !== 'stopped') return `${by} told it to restart`;
  return run?.want === 'gone' ? `${by} told it to stop at once` : `${by} told it to shut down`;
}

/** The compiler keeps this table whole. */
const SENTENCES: Readonly<Record<InstanceFact['type'], (step: StepData) => string>> = {
  'instance.created': (step) =>
    `${step.by} created it with ${sizeOf(step)}${step.spec?.image ? `, from the image ${step.spec.image}` : ''}`,
  'instance.adopted': ({ on }) => `It was found on ${on}, and adopted`,
  'instance.changed': ({ by, spec, status, ejected }) => {
    if (ejected) return 'The guest ejected a CD';
    return status.run && !changesOf(spec)
      ? `${by} asked again for a change that had failed`
      : `${by} changed ${changesOf(spec) || 'its user data, or the revision that it follows'}`;
  },
  'instance.applying': ({ on, change }) => `${on} was told to set ${changesOf(change)} while it ran`,
  'instance.applied': ({ on, change }) => `${on} had set ${changesOf(change)}`,
  'instance.apply-failed': ({ on, change, error = 'no reason' }) =>
    `${on} could not set ${changesOf(change)}: ${error}`,
  'instance.queued': () => 'It began to wait for a host',
  'instance.placed': ({ by, on, from }) => (from ? `It failed over from ${from} to ${on}` : `${by} placed it on ${on}`),
  'instance.launching': ({ on, reasonCode, why }) =>
    reasonCode === 'waiting-for-disk-lock' ? `It could not start yet${why}` : `${on} began to start it`,
  'instance.running': ({ on }) => `It was running on ${on}`,
  'instance.addressed': ({ addresses = [], why }) =>
    `${addresses.length > 0 ? `It had the addresses ${addresses.join(', ')}` : 'It had no address'}${why}`,
  'instance.connected': () => 'Its connections to Ceph were put on record',
  'instance.polled': ({ status: { run } }) =>
    run?.poll?.error
      ? `Asking the guest failed: ${run.poll.error}`
      : `The guest's status was ${run?.poll?.status ?? 'unknown'}`,
  'instance.checked': ({ health = 'unknown', error }) =>
    `Its health checks said "${health}"${error ? `: ${error}` : ''}`,
  'instance.enlisted': ({ group = '' }) => `The group ${group} took it in`,
  'instance.dismissed': ({ by }) => `${by} chose it to leave its group`,
  'instance.draining': ({ by }) => `${by} had its drain command run, ahead of destroying it`,
  'instance.drained': () => 'Its drain command succeeded',
  'instance.drain-failed': ({ error = 'no reason' }) => `Its drain command failed, so it was kept: ${error}`,
  'instance.monitored': ({ by, execute = 'a command' }) => `${by} sent ${execute} to its QEMU`,
  'instance.pausing': ({ by }) => `${by} told it to pause`,
  'instance.paused': ({ on, why }) => `It was paused on ${on}${why}`,
  'instance.unpausing': ({ by }) => `${by} told it to go on`,
  'instance.unpaused': ({ on }) => `It was running again on ${on}`,
  'instance.suspending': ({ by }) => `${by} told it to suspend`,
  'instance.suspended': () => 'Its memory was saved, and it left its host',
  'instance.recovered': ({ state, why }) => `It went back to being ${state}${why}`,
  'instance.migrating': ({ by, on, to = '', status: { migration } }) =>
    `${by} ${migration?.phase === 'queued' ? 'queued it to move' : 'began to move it'} from ${on} to ${to}`,
  'instance.migration-progressed': progressOf,
  'instance.migrated': ({ from = '', on }) => `It moved from ${from} to ${on}`,
  'instance.migration-aborted': ({ on, to = '', error = 'no reason' }) =>
    `Its move to ${to} was given up, and it stayed on ${on}: ${error}`,
  'instance.released': () => 'What its migration had left on another host was gone',
  'instance.job-begun': (step) => `${askerOf(step, step.by)} asked to ${jobOf(step)}`,
  'instance.job-overdue': () => 'The work on its disks took too long, and was cancelled',
  'instance.job-failed': (step) => `The attempt to ${jobOf(step)} failed: ${step.error ?? 'no reason'}`,
  'instance.snapshotted': ({ snapshot = '' }) => `The snapshot ${snapshot} was taken`,
  'instance.reverted': ({ snapshot = '' }) => `Its disks were put back to the snapshot ${snapshot}`,
  'instance.snapshot-deleted': ({ snapshot = '' }) => `The snapshot ${snapshot} was deleted`,
  'instance.backed-up': ({ backup = '', store = '' }) =>
    `Its disks were backed up to ${store}, as the backup ${backup}`,
  'instance.restored': ({ backup }) =>
    backup
      ? `Its disks were restored from the backup ${backup}`
      : 'Its disks were filled, and needed their backup no more',
  'instance.imported': () => 'Its disks were imported',
  'instance.captured': () => 'Its disks were copied out',
  'instance.cloned': ({ status }) => (status.home ? 'Its disks were made, as a clone' : 'Its disks were cloned'),
  'instance.disks-changed': ({ spec, to, status }) => {
    const host = to ?? status.home;
    return host ? `Its disks were moved to ${host}` : `Its disks were changed${spec ? `: ${changesOf(spec)}` : ''}`;
  },
  'instance.scheduled': ({ error }) => (error ? `Its schedule could take no snapshot: ${error}` : 'A snapshot was due'),
  'instance.converted': () => 'Its disks became volumes',
  'instance.stopping': stoppingOf,
  'instance.overdue': ({ on, status: { run } }) =>
    `It did not ${run?.overdue === 'start' ? 'start' : 'shut down'} in time, so ${on} was told to kill it`,
  'instance.stopped': ({ why }) => `It stopped${why}`,
  'instance.failed': ({ why }) => `Its run ended${why}`,
  'instance.rebooted': ({ times = 1, error = 'it crashed' }) =>
    times > 1 ? `It had crashed and booted again ${times} times. The last time, ${error}` : `It booted again: ${error}`,
  'instance.held': ({ why }) => `It was held, and not tried again${why}`,
  'instance.orphaned': ({ on }) => `It was orphaned on ${on}`,
  'instance.returned': ({ on, state }) => `It was ${state} on ${on}`,
  'instance.broken': ({ why }) => `It had nowhere to go${why}`,
  'instance.rehomed': ({ from = '', to = '' }) => `Its host ${from} became ${to}`,
  'instance.destroying': ({ by, run, why }) => (run ? `${by} ordered it destroyed` : `It was being destroyed${why}`),
  'instance.destroyed': () => 'It was destroyed',
};

export function sentenceOf(event: EventOf<'instance'>): string {
  const { host, reason } = event.data;
  // A successor is made in whichever command ends its predecessor, and that command's sender did not ask for it.
  const isSuccessor = event.type === 'instance.created' && !!event.data.group && event.command.type !== 'StepGroup';
  const by = isSuccessor ? 'Its group' : who(event);
  if (event.type === 'instance.created' && event.command.type === 'AdoptRun') return 'It was entered in the log.';
  const step = { ...event.data, by, on: host ?? 'its host', why: reason === null ? '' : `: ${reason}` };
  return closed(SENTENCES[event.type](step));
}
