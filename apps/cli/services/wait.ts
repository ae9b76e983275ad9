// Makes a change, and follows the services that it concerns until they are at rest.
import { routes, type ServiceView, type UnitView } from '#libs/contract';
import { AdvisedFailure, poll, type Session, type WaitOptions } from '../core';
import { targetOf } from './selection';
import { linesOf, statusLine } from './views';
import { type Goal, type ServicesState, waitStatusOf } from './wait-status';

/** `now` is how things stand at the end, and is empty with `--no-wait`. */
type Outcome<Answer> = Readonly<{ answer: Answer; now: ServicesState }>;

export const NOTHING: ServicesState = { services: [], relations: [] };
const PROGRESS_SPACING_MS = 1000;
const OUTPUT_LINES = 15;
const INTERRUPTED_NOTE = 'The work goes on. Look with `drover status`.';

/** Relations come first: once one is seen to have gone, the units are seen as it left them. */
export async function fetchServices(session: Session): Promise<ServicesState> {
  const relations = await session.list(routes.listRelations);
  return { relations: relations.items, services: (await session.list(routes.listServices)).items };
}

export async function applyAndWait<Answer>(
  session: Session,
  waitOptions: WaitOptions,
  change: () => Promise<Answer>,
  goalOf: (answer: Answer) => Goal,
): Promise<Outcome<Answer>> {
  if (waitOptions.noWait) return { answer: await change(), now: NOTHING };
  const before = await fetchServices(session);
  const answer = await change();
  return { answer, now: await follow(session, before, goalOf(answer), waitOptions.timeoutMs) };
}

export async function follow(
  session: Session,
  before: ServicesState,
  goal: Goal,
  timeoutMs?: number,
): Promise<ServicesState> {
  const now = await poll(session, {
    goesOn: INTERRUPTED_NOTE,
    timeoutMs,
    first: fetchServices(session),
    next: () => fetchServices(session),
    progressOf(state) {
      const status = waitStatusOf(before, state, goal);
      return status.is === 'underway' ? status.news : undefined;
    },
    spacingMs: PROGRESS_SPACING_MS,
  });
  const status = waitStatusOf(before, now, goal);
  if (status.is === 'stuck') throw await failureOf(session, status.unit);
  if (status.is === 'underway') throw new AdvisedFailure(`The time is up. ${status.news}`, INTERRUPTED_NOTE);
  return now;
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

/** Makes a change to one service, and gives the service once it is at rest. */
export async function settled(
  session: Session,
  waitOptions: WaitOptions,
  change: () => Promise<ServiceView>,
  goal: Partial<Goal> = {},
): Promise<ServiceView> {
  const goalOf = ({ name }: ServiceView): Goal => ({ services: [name], ...goal });
  const { answer, now } = await applyAndWait(session, waitOptions, change, goalOf);
  return latest(now.services, answer);
}

export const showStatus = (session: Session, service: ServiceView): void =>
  session.show(service, ({ trouble }) => [statusLine(service), ...(trouble ? [trouble.detail, trouble.advice] : [])]);
