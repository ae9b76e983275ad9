import { LARGEST_PAGE, routes, type StoryList, type StoryStepView } from '#libs/contract';
import { INSTANCE_TONES, toned } from '#libs/notation';
import { allPages, verb } from '../core';
import { align, type Line } from '../core/output';
import { ref } from '../instances/selection';

const rowsOf = ({ time, position, text, cause }: StoryStepView): Line[][] => [
  [toned('faint', time), toned('faint', `#${position}`), text],
  ...(cause
    ? [['', toned('faint', cause.position === position ? '' : `#${cause.position}`), `  Why: ${cause.text}`]]
    : []),
];

const story = ({ id, name, state, reason, items }: StoryList): Line[] => [
  [toned('strong', name), ` (${id}) is `, toned(INSTANCE_TONES[state], state), reason === null ? '' : `: ${reason}`],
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
    session.show(await allPages(opening, (after) => read(opening.id, after)), story);
  },
});
