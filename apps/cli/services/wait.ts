// Makes a change, and follows the services that it concerns until they are at rest.
import { routes, type UnitView } from '#libs/contract';
import { AdvisedFailure } from '../core/errors';
import { type Patience, pauseUntilNextLook } from '../core/wait';
import type { Session } from '../core/session';
import { type Goal, prospectOf, type Survey } from './wait-status';
import { targetOf } from './selection';
import { linesOf } from './views';

/** `now` is how things stand at the end, and is empty with `--no-wait`. */
export type Outcome<Answer> = Readonly<{ answer: Answer; now: Survey }>;

export const NOTHING: Survey = { services: [], relations: [] };
const PROGRESS_SPACING_MS = 1000;
const OUTPUT_LINES = 15;
const GOES_ON = 'The work goes on. Look with `drover status`.';

/** Relations come first: once one is seen to have gone, the units are seen as it left them. */
export async function survey(session: Session): Promise<Survey> {
  const relations = await session.list(routes.listRelations);
  return { relations: relations.items, services: (await session.list(routes.listServices)).items };
}

export async function carryOut<Answer>(
  session: Session,
  patience: Patience,
  change: () => Promise<Answer>,
  goalOf: (answer: Answer) => Goal,
): Promise<Outcome<Answer>> {
  if (patience.noWait) return { answer: await change(), now: NOTHING };
  const before = await survey(session);
  const answer = await change();
  return { answer, now: await follow(session, before, goalOf(answer), patience) };
}

export const follow = (session: Session, before: Survey, goal: Goal, patience: Patience): Promise<Survey> =>
  session.waitFor(GOES_ON, () => watch(session, before, goal, patience));

async function watch(
  session: Session,
  before: Survey,
  goal: Goal,
  { timeoutMs = Infinity }: Patience,
): Promise<Survey> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const now = await survey(session);
    const prospect = prospectOf(before, now, goal);
    if (prospect.is === 'arrived') return now;
    if (prospect.is === 'stuck') throw await failureOf(session, prospect.unit);
    if (performance.now() >= deadline) throw new AdvisedFailure(`The time is up. ${prospect.news}`, GOES_ON);
    session.terminal.progress(prospect.news, PROGRESS_SPACING_MS);
    await pauseUntilNextLook(deadline);
  }
}

async function failureOf(session: Session, unit: UnitView): Promise<AdvisedFailure> {
  const { name, state, reason, trouble } = unit;
  const message = `${name}: ${trouble?.detail ?? reason ?? ''}`;
  // One that an operator has unassigned is in no trouble.
  const advice = trouble?.advice ?? `Run \`drover unit assign ${name}\`.`;
  if (state !== 'error') return new AdvisedFailure(message, advice);
  const { items } = await session.call(routes.unitLog, targetOf(unit));
  const output = linesOf(items.findLast(({ error }) => error !== null)?.output ?? '');
  return new AdvisedFailure(message, ...output.slice(-OUTPUT_LINES).map((line) => `  ${line}`), advice);
}

/** As they were last seen, or else as the change left them. */
export function latest<Item extends Readonly<{ id: string }>>(seen: readonly Item[], item: Item): Item {
  return seen.find(({ id }) => id === item.id) ?? item;
}
