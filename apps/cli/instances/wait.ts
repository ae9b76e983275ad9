// Follows instances to a state. It goes by id, since a name can pass to another instance in the meantime.
import { setTimeout as sleep } from 'node:timers/promises';
import { inventoryRows, type InstanceView, routes } from '#libs/contract';
import type { InstanceState } from '#libs/domain';
import { STATES } from '#libs/notation';
import { type Session, WAIT_INPUTS, type WaitOptions } from '../core';
import { option } from '../core/input';
import { parseDuration } from '../core/input/values';
import { countByState, type InstanceSummary, outcome, statusLine } from './views';
import { type OtherEndings, interruptedNote, waitStatusOf, waitFailure } from './wait-status';

export const INSTANCE_WAIT_INPUTS = {
  noWait: WAIT_INPUTS.noWait,
  timeoutMs: option(
    '--timeout <seconds>',
    'Wait this long for the instance, even if no host has room yet',
    parseDuration('s'),
  ),
};

export type Wait = WaitOptions & Readonly<{ goal: InstanceState; endings?: OtherEndings }>;
type Instances = readonly InstanceView[];

/** Long enough for room that is being freed to appear. */
const UNPLACED_TIMEOUT_MS = 3000;
/** A new reason does not end a long poll, so polls are kept short. */
const LONG_POLL_MS = 1000;
const LIST_PAUSE_MS = 100;
const PROGRESS_SPACING_MS = 2000;
/** These end by themselves, whatever the reason says. */
const MOVING: readonly InstanceState[] = ['starting', 'resuming', 'migrating', 'suspending', 'stopping', 'destroying'];

/** Waits, shows the result in the form of the answer (one instance, or a list), and fails unless all have arrived. */
export async function waitAndShow(
  session: Session,
  answer: InstanceView | Readonly<{ items: Instances }>,
  wait: Wait,
): Promise<void> {
  const accepted = 'items' in answer ? answer.items : [answer];
  const instances = wait.noWait
    ? accepted
    : await session.waitFor(interruptedNote(accepted, wait.goal), () => follow(session, accepted, wait));
  const failure = wait.noWait ? undefined : waitFailure(instances, wait.goal, wait.endings);
  const body = 'items' in answer ? { ...answer, items: instances } : instances[0];
  session.show(body, () => (failure && instances.length === 1 ? [] : outcome(instances)));
  if (instances.length === 0 && session.status === 0)
    session.terminal.note('There is nothing to do: no instance matches, or none that needs it.');
  if (failure) throw failure;
}

export async function follow(
  session: Session,
  accepted: Instances,
  { goal, endings, timeoutMs }: Wait,
): Promise<Instances> {
  const deadline = performance.now() + (timeoutMs ?? Infinity);
  let progressedAt = performance.now();
  for (let instances = accepted; ;) {
    const now = performance.now();
    const statuses = new Set(instances.map((instance) => waitStatusOf(instance, goal, endings)));
    if (statuses.has('underway') || timeoutMs !== undefined) progressedAt = now;
    const open = statuses.has('underway') || statuses.has('unplaced');
    if (!open || now >= deadline || now - progressedAt >= UNPLACED_TIMEOUT_MS) return instances;

    const only = instances.length === 1 ? instances[0] : undefined;
    if (only) {
      session.terminal.progress(statusLine(only));
      instances = [await nextChange(session, only, Math.min(LONG_POLL_MS, deadline - now))];
    } else {
      instances = await refetch(session, await whileMoving(session, instances, goal, deadline));
    }
  }
}

function nextChange(session: Session, { id, state }: InstanceView, withinMs: number): Promise<InstanceView> {
  const query = { wait: STATES.filter((other) => other !== state), timeout: Math.ceil(withinMs) / 1000 };
  return session.call(routes.getInstance, { ref: id, query });
}

const asDestroyed = (instance: InstanceView): InstanceView =>
  Object.assign({}, instance, {
    state: 'destroyed',
    reason: null,
    reasonCode: null,
    host: null,
    run: null,
    stale: false,
    addresses: [],
    diskHost: null,
    migration: null,
    job: null,
    jobId: null,
    poll: null,
  } as const);

/**
 * Follows their states alone, which costs a tenth of reading them whole, while some are on their way or the states keep
 * changing. One that has left the inventory has been destroyed.
 */
async function whileMoving(
  session: Session,
  instances: Instances,
  goal: InstanceState,
  deadline: number,
): Promise<Instances> {
  const query = { project: instances[0]?.project };
  for (let seen: readonly InstanceSummary[] = instances; ;) {
    const before = countByState(seen);
    session.terminal.progress(before, PROGRESS_SPACING_MS);
    await sleep(Math.min(LIST_PAUSE_MS + instances.length / 50, deadline - performance.now()));
    const inventory = await session.call(routes.getInventory, { query });
    const states = new Map(inventoryRows(inventory.instances).map(({ id, state }) => [id, state]));
    seen = instances.map(({ id, driver }) => ({ driver, state: states.get(id) ?? 'destroyed' }));
    const open = seen.filter(({ state }) => state !== goal);
    const isMoving =
      open.some(({ state }) => MOVING.includes(state)) || (open.length > 0 && countByState(seen) !== before);
    if (!isMoving || performance.now() >= deadline)
      return instances.map((each) => (states.has(each.id) ? each : asDestroyed(each)));
  }
}

/** One list serves them all. */
async function refetch(session: Session, instances: Instances): Promise<Instances> {
  if (instances.every(({ state }) => state === 'destroyed')) return instances;
  const { items } = await session.list(routes.listInstances);
  const listed = new Map(items.map((instance) => [instance.id, instance]));
  return instances.map((instance) => listed.get(instance.id) ?? asDestroyed(instance));
}
