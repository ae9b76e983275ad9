import { type ClusterEvent, type EventOf, isEventOf } from '../../cluster/events';
import { type Cause, causeOf } from './causes';
import { sentenceOf } from './sentences';

export type StoryStep<K extends 'instance' | 'volume' = 'instance'> = Readonly<{
  event: EventOf<K>;
  text: string;
  cause: Cause | null;
}>;

/** What the log has beyond an instance's own stream. `companions` are by the position of the step that they go with. */
export type Setting = Readonly<{
  companions: ReadonlyMap<number, readonly ClusterEvent[]>;
  background: readonly ClusterEvent[];
}>;

/** An instance's events, in sentences. Each stands alone, so a long story can be told a page at a time. */
export const storyOf = (events: readonly ClusterEvent[], { companions, background }: Setting): StoryStep[] =>
  events
    .filter((event) => isEventOf('instance', event))
    .map((event) => ({
      event,
      text: sentenceOf(event),
      cause: causeOf(event, companions.get(event.position) ?? [], background),
    }));
