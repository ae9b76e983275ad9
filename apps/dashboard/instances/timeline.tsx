import type { ReactNode } from 'react';
import { type InstanceView, routes, type StoryStepView } from '#libs/contract';
import { INSTANCE_TONES } from '#libs/notation';
import { useList } from '../live/reads';
import { ScopedLink } from '../parts/links';
import { Time } from '../parts/marks';
import { Loaded } from '../parts/page';
import { sentence } from '../parts/refusal';

/** A guest that crashes over and over has a long story. `drover instance why` tells all of it. */
const MOST_STEPS = 500;

const Step = ({ step: { time, text, cause, actor, state } }: Readonly<{ step: StoryStepView }>): ReactNode => (
  <li data-tone={INSTANCE_TONES[state]}>
    <div>
      <strong>{sentence(text)}</strong>
      {cause && <p>{sentence(cause.text)}</p>}
      <p className="quiet">
        <Time of={time} /> · by {actor} · {state} ·{' '}
        <ScopedLink path="/" params={{ at: time }}>
          the map then
        </ScopedLink>
      </p>
    </div>
  </li>
);

export function Timeline({ instance: { id, projectId, at } }: Readonly<{ instance: InstanceView }>): ReactNode {
  const isTold = ({ position }: StoryStepView): boolean => position <= (at?.position ?? Infinity);
  return (
    <Loaded read={useList(routes.instanceStory, { project: projectId }, id)}>
      {(steps) => (
        <ol className="story card" aria-label="Newest to oldest">
          {steps
            .filter(isTold)
            .slice(-MOST_STEPS)
            .reverse()
            .map((step) => (
              <Step key={step.position} step={step} />
            ))}
        </ol>
      )}
    </Loaded>
  );
}
