import { LARGEST_PAGE, routes, type StoryList, type VolumeStepView, type VolumeStoryList } from '#libs/contract';
import { type Condition, INSTANCE_TONES, toned, volumeCondition } from '#libs/notation';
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

const story = ({ id, name, items }: StoryList | VolumeStoryList, state: Condition, reason: string | null): Line[] => [
  [toned('strong', name), ` (${id}) is `, state, reason === null ? '' : `: ${reason}`],
  '',
  ...align(items.flatMap(rowsOf)),
];

export const why = verb({
  name: 'why',
  route: routes.instanceStory,
  inputs: { ref },
  examples: ['instance why web-1'],
  async run(session, target) {
    const read = (given: string, after?: number): Promise<StoryList> =>
      session.call(routes.instanceStory, { ref: given, query: { after, limit: LARGEST_PAGE } });
    const opening = await read(target.ref);
    session.show(await allPages(opening, (after) => read(opening.id, after)), (told) =>
      story(told, toned(INSTANCE_TONES[told.state], told.state), told.reason),
    );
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
    const read = (given: string, after?: number): Promise<VolumeStoryList> =>
      session.call(routes.volumeStory, { ref: given, query: { after, limit: LARGEST_PAGE } });
    const opening = await read(target.ref);
    session.show(await allPages(opening, (after) => read(opening.id, after)), (told) =>
      story(told, volumeCondition(told), holderOf(told)),
    );
  },
});
