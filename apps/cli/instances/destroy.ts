import { type InstanceList, type InstanceView, routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { type Session, verb } from '../core';
import { canAsk, confirm, flag } from '../core/input';
import { forEach, matching, SELECTION_INPUTS, type Selector, selectorOf } from './selection';
import { instanceTable } from './views';
import { waitAndShow, INSTANCE_WAIT_INPUTS } from './wait';

export const destroy = verb({
  name: 'destroy',
  summary: 'Destroy instances and their disks',
  route: routes.destroyInstance,
  bulkRoute: routes.destroyMany,
  inputs: {
    ...SELECTION_INPUTS,
    yes: flag('-y, --yes', 'Do not ask before destroying by pattern or label'),
    ...INSTANCE_WAIT_INPUTS,
  },
  examples: ['instance destroy web-1', "instance destroy 'web-*'", 'instance destroy --label tier=draft --yes'],
  async run(session, { name, labels, yes, ...waitOptions }) {
    const selector = selectorOf({ name, labels });
    const answer = selector
      ? await destroyMatches(session, selector, yes)
      : await forEach(session, name, (ref) => session.call(routes.destroyInstance, { ref }));
    await waitAndShow(session, answer, { goal: 'destroyed', ...waitOptions });
  },
});

async function destroyMatches(session: Session, selector: Selector, yes: boolean): Promise<InstanceList> {
  if (!yes) {
    const shown = await matching(session, selector);
    if (shown.length > 0) session.terminal.note(...instanceTable(shown));
    if (!canAsk()) throw new UsageError(`Pass --yes to destroy all that match, which is ${shown.length} now.`);
    if (shown.length === 0) return { items: [], next: null };
    await getConsent(session, selector, shown);
  }
  return session.call(routes.destroyMany, { body: selector });
}

async function getConsent(session: Session, selector: Selector, shown: readonly InstanceView[]): Promise<void> {
  const these = shown.length === 1 ? 'this instance and its' : `these ${shown.length} instances and their`;
  if (!(await confirm(`Destroy ${these} disks?`))) throw new Failure('Nothing was destroyed.');
  // The question may have stood for hours, and the answer covers only what was shown.
  const agreed = new Set(shown.map(({ id }) => id));
  const newcomer = (await matching(session, selector)).find(({ id }) => !agreed.has(id));
  if (newcomer) throw new Failure(`Nothing was destroyed, since ${newcomer.name} now matches too.`);
}
