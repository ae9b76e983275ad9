import { type RevisionView, routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { verb } from '../core';
import { optionalArgument } from '../core/input';
import { parseAtLeast } from '../core/input/values';
import { changeLines, changesBetween } from './changes';
import { ref, revisionFlag } from './selection';
import { revisionTable } from './views';
import { fetchGroup } from './wait';

function numbered(revisions: readonly RevisionView[], number: number | undefined): RevisionView {
  const found = revisions.findLast(({ revision }) => number === undefined || revision === number);
  if (found) return found;
  const kept = revisions.map(({ revision }) => revision).join(', ');
  throw new Failure(`There is no revision ${number ?? ''}. Those that are kept: ${kept}.`);
}

export const inspect = verb({
  name: 'inspect',
  summary: "Print a group's spec as YAML",
  details: 'You can edit the output and commit it again.',
  route: routes.getGroup,
  inputs: { ref, revision: revisionFlag("Print this earlier revision, with the group's current size") },
  examples: ['group inspect web', 'group inspect web --revision 2'],
  async run(session, { ref: given, revision }) {
    const group = await fetchGroup(session, given);
    const { spec } = revision
      ? numbered((await session.call(routes.listRevisions, { ref: group.id })).items, revision)
      : group;
    const named = Object.assign({ name: group.name }, spec);
    if (session.globals.json) session.terminal.printJson(named);
    else session.terminal.passThrough((await import('./spec-file.js')).specText(named));
  },
});

export const history = verb({
  name: 'history',
  aliases: ['revisions'],
  route: routes.listRevisions,
  inputs: { ref },
  examples: ['group history web'],
  run: async (session, target) =>
    session.show(await session.call(routes.listRevisions, target), ({ items }) => revisionTable(items)),
});

export const diff = verb({
  name: 'diff',
  summary: "Compare two revisions of a group's spec",
  route: routes.listRevisions,
  inputs: {
    ref,
    from: optionalArgument('[from]', 'The older revision (default: the one before the newest)', parseAtLeast(1)),
    to: optionalArgument('[to]', 'The newer revision (default: the newest)', parseAtLeast(1)),
  },
  examples: ['group diff web', 'group diff web 1 3'],
  async run(session, { ref: given, from, to }) {
    const { items } = await session.call(routes.listRevisions, { ref: given });
    const [before, after] = [numbered(items, from ?? items.at(-2)?.revision), numbered(items, to)];
    const body = { from: before.revision, to: after.revision, changes: changesBetween(before, after) };
    const same =
      items.length === 1 ? `${given} has one revision.` : `Revisions ${body.from} and ${body.to} are the same.`;
    if (body.changes.length === 0) session.terminal.note(same);
    session.show(body, ({ changes }) => changes.flatMap(changeLines));
  },
});
