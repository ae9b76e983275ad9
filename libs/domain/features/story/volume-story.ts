// A volume's events, in sentences. Each event holds the whole volume, so what it did shows against the one before.
import { idOf } from '../../basics/entity';
import { type ClusterEvent, type EventOf, isEventOf } from '../../cluster/events';
import { type Location, type VolumeDraft, type VolumeFact, volumeIn } from '../../entities/volume/volume';
import { because, type Cause } from './causes';
import { askerOf, closed, sentenceOf, who } from './sentences';
import type { Setting, StoryStep } from './story';

type Step = Readonly<{
  before: VolumeDraft;
  after: VolumeDraft;
  by: string;
  /** The kind of job that its command begins or ends. */
  job: string | undefined;
  /** Its instance's name. */ owner: string;
}>;

const placeOf = ({ pool, host }: Location): string => `the pool ${pool}${host === null ? '' : ` on ${host}`}`;

function changeOf({ before, after }: Step): string {
  const { name, sizeMiB, growingByMiB, snapshots, keep } = after;
  const changes = [
    before.name !== name && `was renamed from ${before.name} to ${name}`,
    before.sizeMiB !== sizeMiB && `was resized to ${sizeMiB ?? 0} MiB`,
    growingByMiB > before.growingByMiB && `began to grow by ${growingByMiB} MiB`,
    growingByMiB < before.growingByMiB && before.sizeMiB === sizeMiB && 'did not grow',
    before.movingTo && !after.movingTo && `stayed in ${placeOf(after)}`,
    before.behind && !after.behind && `was filled from the backup ${before.behind.backup}`,
    snapshots.length > before.snapshots.length && 'gained a snapshot',
    snapshots.length < before.snapshots.length && 'lost a snapshot',
    before.keep !== keep && (keep ? 'was to be kept' : 'was no longer to be kept'),
    before.protected !== after.protected && (after.protected ? 'was protected' : 'was no longer protected'),
    after.barred.length > before.barred.length && "was closed to a fenced run's Ceph clients",
  ].filter((change) => typeof change === 'string');
  return changes.length > 0 ? `It ${changes.join(', and ')}` : 'Its record was brought up to date';
}

const sourceOf = ({ image, behind }: VolumeDraft): string =>
  behind ? `, to be filled from the backup ${behind.backup}` : image === null ? '' : `, from the image ${image}`;

function moveOf({ before, after, job }: Step): string {
  if (after.behind && !before.behind) return `It was given a new disk${sourceOf(after)}`;
  if (job === 'restore') return `Its data was put back to a backup, in ${placeOf(after)}`;
  return `It moved from ${placeOf(before)} to ${placeOf(after)}`;
}

/** The compiler keeps this table whole. */
const SENTENCES: Readonly<Record<VolumeFact['type'], (step: Step) => string>> = {
  'volume.created': ({ by, after }) =>
    `${by} created it${after.sizeMiB === null ? '' : ` with ${after.sizeMiB} MiB`} in the pool ${after.pool}${sourceOf(after)}`,
  'volume.changed': changeOf,
  'volume.placed': ({ before, after }) =>
    after.made && !before.made
      ? `It was made in ${placeOf(after)}`
      : `${after.visited.at(-1) ?? 'A host'} was told to ${after.made ? 'open' : 'make'} it`,
  'volume.attached': ({ owner, after }) => `It was attached to ${owner} as ${after.shortName ?? ''}`,
  'volume.detached': ({ owner }) => `It was detached from ${owner}`,
  'volume.moving': ({ after, job }) =>
    `It began to ${job === 'restore' ? 'be restored in' : 'move to'} ${placeOf(after.movingTo ?? after)}`,
  'volume.moved': moveOf,
  'volume.backed-up': () => 'It was backed up',
  'volume.reverted': () => 'Its data was put back to a snapshot',
  'volume.trashed': () => 'It went to the trash',
  'volume.restored': ({ by, after }) => `${by} restored it from the trash, as ${after.name}`,
  'volume.destroyed': () => 'It was deleted for good',
};

function jobCause(event: ClusterEvent & EventOf<'job'>): Cause {
  const { kind, subject, state, reason, status } = event.data;
  const job = `the ${kind} job ${idOf(event.stream)}, about ${subject.name}`;
  const { asker, backups: [backup] = [], stores: [store = ''] = [] } = status.work ?? {};
  if (asker) {
    const wish = `back up ${subject.name} to the store ${store}`;
    return because(event, `${askerOf(asker, who(event))} asked to ${wish}, as the backup ${backup ?? ''}`);
  }
  if (state === 'running')
    return because(event, `${who(event)} began ${job}${backup ? `, from the backup ${backup}` : ''}`);
  return because(
    event,
    state === 'done' ? `That was the end of ${job}` : `The ${kind} job did not succeed: ${reason ?? state}`,
  );
}

function purgeCause(event: ClusterEvent & Readonly<{ type: 'trash.purged' }>): Cause {
  const { cause, pool = '' } = event.data;
  const texts = {
    asked: `${who(event)} purged it from the trash`,
    expired: 'Its time in the trash was up',
    'pool-full': `The pool ${pool} was running out of space`,
    'in-use': 'Its data was found to be in use',
  };
  return because(event, texts[cause]);
}

/** These sentences name who asked. */
const PERSONAL: readonly VolumeFact['type'][] = ['volume.created', 'volume.restored'];

const jobAmong = (companions: readonly ClusterEvent[]): (ClusterEvent & EventOf<'job'>) | undefined =>
  companions.filter((each) => isEventOf('job', each)).find(({ type }) => type !== 'job.forgotten');

function causeOf(event: EventOf<'volume'>, companions: readonly ClusterEvent[]): Cause | null {
  const purge = companions.find((each) => each.type === 'trash.purged');
  if (purge) return purgeCause(purge);
  const job = jobAmong(companions);
  if (job) return jobCause(job);
  const removal = companions.find((each) => isEventOf('host', each));
  if (removal?.type === 'host.removed')
    return because(removal, `${who(removal)} removed the host ${removal.data.name}`);
  if (event.command.type.includes('Volume'))
    return PERSONAL.includes(event.type) ? null : because(null, `${who(event)} asked for that`);
  const step = companions.find((each) => isEventOf('instance', each));
  return step ? because(step, `The instance ${step.data.name}: ${sentenceOf(step)}`) : null;
}

const draftOf = (event: EventOf<'volume'>): VolumeDraft => volumeIn(event, idOf(event.stream));

/** The ids of the volume, and of the instances and trash entries whose events can explain these. */
export function relativesOf(events: readonly EventOf<'volume'>[], earlier: VolumeDraft | undefined): string[] {
  const drafts = [...(earlier ? [earlier] : []), ...events.map(draftOf)];
  return [...new Set(drafts.flatMap(({ id, instance, trash }) => [id, instance, trash]))].filter((id) => id !== null);
}

/** `earlier` is the volume before these events, if they are not its first. */
export const volumeStoryOf = (
  events: readonly EventOf<'volume'>[],
  earlier: VolumeDraft | undefined,
  companions: Setting['companions'],
): StoryStep<'volume'>[] =>
  events.map((event, index) => {
    const [previous, after] = [events[index - 1], draftOf(event)];
    const before = previous ? draftOf(previous) : (earlier ?? after);
    const others = companions.get(event.position) ?? [];
    const id = after.instance ?? before.instance;
    const owner = others.filter((each) => isEventOf('instance', each)).find(({ stream }) => idOf(stream) === id);
    const named = { by: who(event), owner: owner?.data.name ?? 'its instance', job: jobAmong(others)?.data.kind };
    const text = SENTENCES[event.type]({ before, after, ...named });
    return { event, text: closed(text), cause: causeOf(event, others) };
  });
