import { routes, type TrashView } from '#libs/contract';
import { age, locationOf, mebibytes, moment, sizeOf, trashedOf } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { allProjects, type Noun, type Session, verb } from '../core';
import { argument, option } from '../core/input';
import { parseRef, parseText } from '../core/input/values';
import { type Line, sheet, table, withProjects } from '../core/output';
import { at, listAt, markPast } from '../events/at';
import { statusLine } from '../instances/views';
import { volumeStatusLine } from '../volumes/views';
import { agreedId, confirmFinal, requireTerminal, yes } from './consent';

const ref = argument('<entry>', 'The name that it had, or its id in `drover trash list`', parseRef);

const EMPTY = 'The trash is empty.';

const trashTableAt = (now: number): ((items: readonly TrashView[]) => Line[]) =>
  table<TrashView>({
    NAME: ({ name }) => name,
    KIND: ({ kind }) => kind,
    SIZE: sizeOf,
    DELETED: ({ deletedAt }) => `${age(deletedAt, now)} ago`,
    EXPIRES: ({ expiresAt }) => expiresAt ?? 'never',
    ID: ({ id }) => id,
  });

const trashSheet = (entry: TrashView): Line[] =>
  sheet({
    Name: entry.name,
    Kind: entry.kind,
    Size: mebibytes(entry.sizeMiB),
    Volumes: {
      lines: entry.volumes.map((each) => [each.name, sizeOf(each) ?? [], `in ${locationOf(each)}`].flat().join(', ')),
    },
    Deleted: moment(entry.deletedAt),
    Expires: entry.expiresAt ?? 'never, since it is from before a restore of the log',
    Project: entry.project,
    Id: entry.id,
  });

const list = verb({
  name: 'list',
  route: routes.listTrash,
  inputs: { allProjects, at },
  examples: ['trash list', 'trash list --all-projects'],
  async run(session, query) {
    const all = await listAt(query.at, (page) => session.call(routes.listTrash, { query: { ...query, ...page } }));
    await session.showList(all, withProjects(trashTableAt(markPast(session, all)), query.allProjects), EMPTY);
  },
});

const show = verb({
  name: 'show',
  route: routes.getTrashEntry,
  inputs: { ref, at },
  examples: ['trash show web-1'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getTrashEntry, { ref: given, query });
    markPast(session, found);
    session.show(found, trashSheet);
  },
});

const restore = verb({
  name: 'restore',
  route: routes.restoreFromTrash,
  inputs: { ref, name: option('--name <name>', 'Give it another name than it had', parseText) },
  examples: ['trash restore web-1', 'trash restore web-1 --name web-old'],
  run: async (session, { ref: given, ...body }) =>
    session.show(await session.call(routes.restoreFromTrash, { ref: given, body }), (restored) => [
      'driver' in restored ? statusLine(restored) : volumeStatusLine(restored),
    ]),
});

const purge = verb({
  name: 'purge',
  route: routes.purgeFromTrash,
  inputs: { ref, yes },
  examples: ['trash purge web-1', 'trash purge web-1 --yes'],
  async run(session, { ref: given, yes: isAgreed }) {
    const find = (): Promise<TrashView> => session.call(routes.getTrashEntry, { ref: given });
    const target = isAgreed ? given : await agreedId(find, (entry) => `Delete ${trashedOf(entry)} for good?`);
    session.show(await session.call(routes.purgeFromTrash, { ref: target }), ({ name }) => [`${name} is purged`]);
  },
});

const entries = (amount: number): string => `${amount} ${amount === 1 ? 'entry' : 'entries'}`;

/** Whether there is anything to delete. */
async function agreeToEmpty(session: Session): Promise<boolean> {
  requireTerminal();
  const { items } = await session.list(routes.listTrash);
  if (items.length === 0) return false;
  session.terminal.note(...trashTableAt(Date.now())(items));
  await confirmFinal(`Delete ${entries(items.length)} for good?`);
  // The answer covers only what was shown.
  const agreed = new Set(items.map(({ id }) => id));
  const newcomer = (await session.list(routes.listTrash)).items.find(({ id }) => !agreed.has(id));
  if (newcomer) throw new Failure(`Nothing was deleted, since the trash now has ${trashedOf(newcomer)} too.`);
  return true;
}

const empty = verb({
  name: 'empty',
  route: routes.emptyTrash,
  inputs: { yes },
  examples: ['trash empty', 'trash empty --yes'],
  async run(session, { yes: isAgreed }) {
    const goesAhead = isAgreed || (await agreeToEmpty(session));
    const purged = goesAhead ? await session.call(routes.emptyTrash) : { items: [], next: null };
    await session.showList<TrashView>(purged, (items) => [`${entries(items.length)} purged`], EMPTY);
  },
});

export const trash: Noun = {
  name: 'trash',
  summary: 'Restore or purge what was destroyed',
  verbs: [list, show, restore, purge, empty],
};
