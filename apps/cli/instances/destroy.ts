import { type InstanceList, type InstanceView, type PurgeQuery, routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { type Session, verb } from '../core';
import { canAsk, confirm, flag } from '../core/input';
import { confirmFinal, PURGE_INPUTS, requireTerminal } from '../trash/consent';
import { withWayBack } from '../trash/way-back';
import { forEach, itemsOf, matching, SELECTION_INPUTS, type Selector, selectorOf } from './selection';
import { instanceTable } from './views';
import { waitAndShow, INSTANCE_WAIT_INPUTS } from './wait';

type Terms = Readonly<{ purge: boolean; yes: boolean }>;

export const destroy = verb({
  name: 'destroy',
  summary: 'Destroy instances, and put their disks in the trash',
  details: 'A volume with keep is only detached.',
  route: routes.destroyInstance,
  bulkRoute: routes.destroyMany,
  inputs: {
    ...SELECTION_INPUTS,
    purge: PURGE_INPUTS.purge,
    yes: flag('-y, --yes', 'Do not ask before destroying by pattern or label, or with --purge'),
    ...INSTANCE_WAIT_INPUTS,
  },
  examples: [
    'instance destroy web-1',
    "instance destroy 'web-*'",
    'instance destroy --label tier=draft --yes',
    'instance destroy web-1 --purge',
  ],
  async run(session, { name, labels, purge, yes, ...waitOptions }) {
    const selector = selectorOf({ name, labels });
    async function send(): Promise<ReadonlySet<string>> {
      const answer = selector
        ? await destroyMatches(session, selector, { purge, yes })
        : await destroyNamed(session, name, { purge, yes });
      await waitAndShow(session, answer, { goal: 'destroyed', ...waitOptions });
      return new Set(itemsOf(answer).map(({ id }) => id));
    }
    await withWayBack(session, send, ({ id }, destroyed) => destroyed.has(id));
  },
});

const queryOf = ({ purge }: Terms): PurgeQuery => (purge ? { purge } : {});

async function destroyNamed(
  session: Session,
  given: readonly string[],
  terms: Terms,
): Promise<InstanceView | InstanceList> {
  const refs = terms.purge && !terms.yes ? await agreedIds(session, given) : given;
  return forEach(session, refs, (ref) => session.call(routes.destroyInstance, { ref, query: queryOf(terms) }));
}

/** The question may stand for hours, while a name passes to another instance. */
async function agreedIds(session: Session, given: readonly string[]): Promise<string[]> {
  requireTerminal();
  const found = itemsOf(await forEach(session, given, (ref) => session.call(routes.getInstance, { ref })));
  const names = found.map(({ name }) => name).join(', ');
  if (found.length > 0)
    await confirmFinal(`Destroy ${names} and ${found.length === 1 ? 'its' : 'their'} disks for good?`);
  return found.map(({ id }) => id);
}

async function destroyMatches(session: Session, selector: Selector, terms: Terms): Promise<InstanceList> {
  if (!terms.yes) {
    const shown = await matching(session, selector);
    if (shown.length > 0) session.terminal.note(...instanceTable(shown));
    if (!canAsk()) throw new UsageError(`Pass --yes to destroy all that match, which is ${shown.length} now.`);
    if (shown.length === 0) return { items: [], next: null };
    await getConsent(session, selector, shown, terms.purge);
  }
  return session.call(routes.destroyMany, { body: selector, query: queryOf(terms) });
}

async function getConsent(
  session: Session,
  selector: Selector,
  shown: readonly InstanceView[],
  purge: boolean,
): Promise<void> {
  const these = shown.length === 1 ? 'this instance and its' : `these ${shown.length} instances and their`;
  if (purge) await confirmFinal(`Destroy ${these} disks for good?`);
  else if (!(await confirm(`Destroy ${these} disks?`))) throw new Failure('Nothing was destroyed.');
  // The question may have stood for hours, and the answer covers only what was shown.
  const agreed = new Set(shown.map(({ id }) => id));
  const newcomer = (await matching(session, selector)).find(({ id }) => !agreed.has(id));
  if (newcomer) throw new Failure(`Nothing was destroyed, since ${newcomer.name} now matches too.`);
}
