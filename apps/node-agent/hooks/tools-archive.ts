// The scripts of hook-tools/, and the few lines that put them in a guest and call them there.
import { hash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { PACKAGE_ROOT } from '#libs/runtime';
import { archiveOf } from './archive';

export const TOOLS_FOLDER = join(PACKAGE_ROOT, 'hook-tools');

/** Each version has a folder of its own in the guest, so a hook that outlives an upgrade of the agent keeps its tools. */
export type ToolsArchive = Readonly<{ version: string; archive: Buffer }>;

const HOME = '/var/lib/drover';

/** VERSION, with the archive as input. The folder gets its name only when it is whole and on the disk. */
export const INSTALL = `
  set -e
  umask 022
  tools=${HOME}/tools/$1
  mkdir -p "$tools.$$"
  tar -xzof - -C "$tools.$$"
  sync
  if [ -e "$tools" ]; then rm -rf "$tools.$$"; else mv "$tools.$$" "$tools"; fi
  ln -sf "$tools/debug-hook" ${HOME}/debug-hook
`;

/** UPLOAD, with a part of it as input. Uploads that were given up go. */
export const APPEND = `
  set -e
  umask 077
  [ -e "${HOME}/uploads/$1" ] || { rm -rf ${HOME}/uploads; mkdir -p ${HOME}/uploads; }
  exec cat >>"${HOME}/uploads/$1"
`;

/** HOOK VERSION UPLOAD SCRIPT ARGUMENT... The script reads the upload, unless that is `-`. */
export const CALL = `
  set -e
  tools=${HOME}/tools/$2
  [ -e "$tools" ] || { echo "$1 needs-tools"; exit; }
  [ "$3" = - ] || { exec <"${HOME}/uploads/$3"; rm "${HOME}/uploads/$3"; }
  script=$tools/$4
  shift 4
  exec "$script" "$@"
`;

export async function packTools(): Promise<ToolsArchive> {
  const files = new Map<string, string>();
  for (const path of (await readdir(TOOLS_FOLDER, { recursive: true })).sort()) {
    const file = join(TOOLS_FOLDER, path);
    if ((await stat(file)).isFile()) files.set(path, await readFile(file, 'utf8'));
  }
  const archive = await archiveOf(files, 0o755);
  return { version: hash('sha256', archive).slice(0, 16), archive };
}
