import type { Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { type CharmView, routes } from '#libs/contract';
import { deleteVerb, noun, projectListVerb, type Session, showVerb, verb } from '../core';
import { argument, openSource } from '../core/input';
import { parsePath, parseRef } from '../core/input/values';
import { charmSheet, charmTable } from './views';

export const CHARM_HELP = "A charm's folder, .tar.gz or .zip, or the name of an uploaded charm";

const statsOf = (path: string): Promise<Stats | undefined> => stat(path).catch(() => undefined);

async function uploadFrom(session: Session, path: string): Promise<CharmView> {
  const client = await session.client();
  if (!(await statsOf(path))?.isDirectory())
    return client.upload(routes.uploadCharm, {}, (await openSource(path)).stream);
  // It brings the YAML and archive libraries, which would slow every command's start.
  const { packFolder } = await import('#libs/charm');
  return client.upload(routes.uploadCharm, {}, await packFolder(path));
}

/** A charm's name has no dot, and a slash only in its URL. A bare word is a folder only if that holds a charm. */
const isPath = async (given: string): Promise<boolean> =>
  /^(?!local:|cs:).*[./]|^-$/.test(given) || (await statsOf(join(given, 'metadata.yaml'))) !== undefined;

/** Uploads it, if it is on this machine. */
export async function obtainCharm(session: Session, given: string): Promise<CharmView> {
  return (await isPath(given)) ? uploadFrom(session, given) : session.call(routes.getCharm, { ref: given });
}

const ref = argument('<charm>', "The charm's name, NAME-REVISION or URL", parseRef);

const upload = verb({
  name: 'upload',
  aliases: ['add'],
  summary: 'Upload a charm',
  details: 'If its files have changed, it becomes a new revision.',
  route: routes.uploadCharm,
  inputs: { path: argument('<path>', "The charm's folder, .tar.gz or .zip, or - for stdin", parsePath) },
  examples: ['charm upload ./blog', 'charm upload blog.zip'],
  run: async (session, { path }) => session.show(await uploadFrom(session, path), charmSheet),
});

const list = projectListVerb({
  route: routes.listCharms,
  example: 'charm list',
  view: charmTable,
  none: 'No charms. Try `drover charm upload FOLDER`.',
});

const show = showVerb({ route: routes.getCharm, ref, example: 'charm show blog', view: charmSheet });

const remove = deleteVerb({
  route: routes.deleteCharm,
  ref,
  example: 'charm delete blog-1',
  view: ({ id }) => [`${id} is deleted`],
});

export const charm = noun('charm', 'Manage the charms that services run', [upload, list, show, remove]);
