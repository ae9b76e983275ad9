// A running guest has moved when it runs elsewhere. One that is stopped or suspended has moved when its job is done.
import { type InstanceList, type InstanceView, routes } from '#libs/contract';
import { locationOf } from '#libs/notation';
import type { AdvisedFailure, Session } from '../core';
import { type Line, spansOf } from '../core/output';
import { cancelFailure, followToEnd, jobAdvice, jobFailure } from '../jobs/wait';
import { itemsOf } from './selection';
import { outcome, statusLine } from './views';
import { follow, type Wait, waitAndShow } from './wait';
import { interruptedNote, originsOf, waitFailure } from './wait-status';

type Answer = InstanceView | InstanceList;
type Moved = Readonly<{ instance: InstanceView; failure?: AdvisedFailure }>;

const isAtRest = ({ state }: InstanceView): boolean => state === 'stopped' || state === 'suspended';

const whereDisksAre = (instance: InstanceView): Line => [
  ...spansOf(statusLine(instance)),
  `, with its disks in ${locationOf({ pool: instance.storage, host: instance.diskHost })}`,
];

type JobJudge = typeof jobFailure;

async function followDisks(
  session: Session,
  instance: InstanceView,
  failureOf: JobJudge,
  timeoutMs?: number,
): Promise<Moved> {
  if (instance.jobId === null) return { instance };
  const failure = failureOf(await followToEnd(session, instance.jobId, timeoutMs));
  return { instance: await session.call(routes.getInstance, { ref: instance.id }), failure };
}

async function waitForMoves(session: Session, answer: Answer, wait: Wait, failureOf: JobJudge): Promise<void> {
  const accepted = itemsOf(answer);
  if (!accepted.some(isAtRest)) return waitAndShow(session, answer, wait);

  const began = performance.now();
  const leftMs = (): number | undefined => wait.timeoutMs && wait.timeoutMs - (performance.now() - began);
  const resting: Moved[] = [];
  for (const instance of accepted.filter(isAtRest))
    resting.push(wait.noWait ? { instance } : await followDisks(session, instance, failureOf, leftMs()));
  const live = accepted.filter((instance) => !isAtRest(instance));
  const guests = wait.noWait
    ? live
    : await session.waitFor(interruptedNote(live, wait.goal), () =>
        follow(session, live, { ...wait, timeoutMs: leftMs() }),
      );

  const items = [...resting.map(({ instance }) => instance), ...guests];
  const sound = resting.flatMap(({ instance, failure }) => (failure ? [] : instance));
  session.show('items' in answer ? { ...answer, items } : items[0], () => [
    ...sound.map(whereDisksAre),
    ...outcome(guests),
  ]);
  const failures = [
    ...resting.map(({ failure }) => failure),
    wait.noWait ? undefined : waitFailure(guests, wait.goal, wait.endings),
  ];
  for (const failure of failures) if (failure) await session.report(failure);
}

export async function waitForMigrations(session: Session, answer: Answer, wait: Wait): Promise<void> {
  const accepted = itemsOf(answer);
  await waitForMoves(
    session,
    answer,
    { ...wait, endings: { ...wait.endings, origins: originsOf(accepted) } },
    jobFailure,
  );
  for (const { name, jobId } of wait.noWait ? accepted.filter(isAtRest) : [])
    if (jobId !== null) session.remark(`The move of ${name} has begun. ${jobAdvice(jobId)}`);
}

export const waitForCancels = (session: Session, answer: Answer, wait: Wait): Promise<void> =>
  waitForMoves(session, answer, wait, cancelFailure);
