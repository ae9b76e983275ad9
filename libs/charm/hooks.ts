import { type CharmMetadata, hookNamesOf } from '#libs/domain';
import { badEntry, type Tree } from './entry';
import { resolve } from './tree';

/** In the guest, either would fail with a baffling "not found". */
function flawInScript(bytes: Buffer): string | undefined {
  if (/^(efbbbf|fffe|feff)/.test(bytes.toString('hex', 0, 3)))
    return 'starts with a byte order mark, which hides its #! line; save it as UTF-8 without one';
  if (/^#![^\n]*\r/.test(bytes.toString('latin1', 0, 512)))
    return 'its #! line ends in a carriage return; save it with Unix (LF) line endings, not CRLF';
  return undefined;
}

/** Checks the hooks, and gives each the run bit that an archive from Windows cannot carry. */
export function withRunnableHooks(tree: Tree, charm: CharmMetadata): Tree {
  const runnable = new Map(tree);
  const paths = hookNamesOf(charm)
    .map((name) => resolve(tree, `hooks/${name}`))
    .filter((path) => tree.has(path));
  if (paths.length === 0 && tree.has('dispatch'))
    throw badEntry('dispatch', 'is not supported: drover runs the files in hooks/, and this charm has none');
  for (const path of paths) {
    const content = tree.get(path);
    if (content?.kind !== 'file') throw badEntry(path, 'is a folder, and a hook must be a file');
    const flaw = flawInScript(content.bytes);
    if (flaw) throw badEntry(path, flaw);
    runnable.set(path, { ...content, isExecutable: true });
  }
  return runnable;
}
