import { LARGEST_PAGE, routes, type StoryList, type VolumeStepView, type VolumeStoryList } from '#libs/contract';
import { type Condition, INSTANCE_TONES, pendingChangesOf, toned, volumeCondition } from '#libs/notation';
import { allPages, verb } from '../core';
import { align, type Line } from '../core/output';
import { ref } from '../instances/selection';
import { ref as volumeRef } from '../volumes/work';

const rowsOf = ({ time, position, text, cause }: VolumeStepView): Line[][] => [
  [toned('faint', time), toned('faint', `#${position}`), text],
  ...(cause
    ? [['', toned('faint', cause.position === position ? '' : `#${cause.position}`), `  Why: ${cause.text}`]]
    : []),
];

const story = (told: StoryList | VolumeStoryList, state: Condition, reason: string | null): Line[] => [
  [toned('strong', told.name), ` (${told.id}) is `, state, reason === null ? '' : `: ${reason}`],
  ...('pendingChanges' in told ? pendingChangesOf(told).map((change) => `Pending: ${change}`) : []),
  '',
  ...align(told.items.flatMap(rowsOf)),
];

type PageRequest = Readonly<{ ref: string; query: Readonly<{ after?: number; limit: number }> }>;

/** Later pages go by the id, since the name may pass to another meanwhile. */
async function wholeStory<Story extends StoryList | VolumeStoryList>(
  name: string,
  read: (page: PageRequest) => Promise<Story>,
): Promise<Story> {
  const opening = await read({ ref: name, query: { limit: LARGEST_PAGE } });
  return allPages(opening, (after) => read({ ref: opening.id, query: { after, limit: LARGEST_PAGE } }));
}

export const why = verb({
  name: 'why',
  route: routes.instanceStory,
  inputs: { ref },
  examples: ['instance why web-1'],
  async run(session, target) {
    const whole = await wholeStory(target.ref, (page) => session.call(routes.instanceStory, page));
    session.show(whole, (told) => story(told, toned(INSTANCE_TONES[told.state], told.state), told.reason));
  },
});

const holderOf = ({ trash, job }: VolumeStoryList): string | null =>
  trash === null ? job && `the job ${job} is working on it` : `it is in the trash, in the entry ${trash}`;

export const volumeWhy = verb({
  name: 'why',
  route: routes.volumeStory,
  inputs: { ref: volumeRef },
  examples: ['volume why data'],
  async run(session, target) {
    const whole = await wholeStory(target.ref, (page) => session.call(routes.volumeStory, page));
    session.show(whole, (told) => story(told, volumeCondition(told), holderOf(told)));
  },
});
