// Tells a person what a command has put in the trash. Much skips the trash, so this looks and does not guess.
import { routes, type TrashView } from '#libs/contract';
import { aside, trashedOf } from '#libs/notation';
import type { Session } from '../core';

const MOST_NAMED = 10;

/** The command has worked whether or not this can be read. */
const readTrash = (session: Session): Promise<readonly TrashView[] | undefined> =>
  session.list(routes.listTrash).then(
    ({ items }) => items,
    () => undefined,
  );

function wayBack(entry: TrashView, all: readonly TrashView[]): string {
  const { id, kind, name, volumes, expiresAt } = entry;
  const isAmbiguous = all.some((other) => other.id !== id && other.name.toLowerCase() === name.toLowerCase());
  const command = `drover trash restore ${isAmbiguous ? id : name}${kind === 'revert' || kind === 'restore' ? ' --name NAME' : ''}`;
  const held = aside(kind === 'volume' ? '' : volumes.map((volume) => volume.name).join(', '));
  return `The trash keeps ${trashedOf(entry)}${held}${expiresAt ? ` until ${expiresAt}` : ''}. To get that back, run \`${command}\`.`;
}

/** Does the work. On a terminal, it then names the new entries of the trash that are the work's own. */
export async function withWayBack<Result>(
  session: Session,
  work: () => Promise<Result>,
  isOwn: (entry: TrashView, result: Result) => boolean,
): Promise<Result> {
  const before = process.stderr.isTTY && !session.globals.json ? await readTrash(session) : undefined;
  const result = await work();
  if (!before) return result;
  const known = new Set(before.map(({ id }) => id));
  const all = (await readTrash(session)) ?? [];
  const added = all.filter((entry) => !known.has(entry.id) && isOwn(entry, result));
  if (added.length > MOST_NAMED) session.remark(`The trash keeps ${added.length} of them. See \`drover trash list\`.`);
  else for (const entry of added) session.remark(wayBack(entry, all));
  return result;
}
