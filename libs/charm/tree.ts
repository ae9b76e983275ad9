// Turns an archive's entries into a tree that any tar can unpack without touching anything outside its folder.
import { badEntry, checkCount, type Content, type Entry, isLitter, type Tree } from './entry';

const MAX_PATH_BYTES = 1024;
const MAX_NAME_BYTES = 255;

/** Ends a loop of links, and bounds the work for each. */
const MAX_STEPS = 128;

const namesIn = (path: string): string[] => path.split('/').filter((name) => name !== '' && name !== '.');

function flawInPath(path: string): string | undefined {
  if (/^(\/|[a-z]:\/)/i.test(path)) return 'is absolute';
  if (/[\p{Cc}\uFFFD]/u.test(path)) return 'has a control character, or is not UTF-8';
  const isLong =
    Buffer.byteLength(path) > MAX_PATH_BYTES || namesIn(path).some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
  return isLong ? `is over ${MAX_PATH_BYTES} bytes, or has a name of over ${MAX_NAME_BYTES}` : undefined;
}

function checkedNamesIn(path: string): string[] {
  const flaw = flawInPath(path) ?? (namesIn(path).includes('..') ? 'has ".." in it' : undefined);
  if (flaw) throw badEntry(path, `the path ${flaw}`);
  return namesIn(path);
}

/** Where a path leads, which need not exist. Links are followed as a kernel would, since `link/..` is not `.`. */
export function resolve(tree: Tree, path: string): string {
  const ahead = namesIn(path);
  const reached: string[] = [];
  for (let steps = 0, name = ahead.shift(); name !== undefined; steps++, name = ahead.shift()) {
    if (steps === MAX_STEPS) throw badEntry(path, 'is a link in a loop, or lies too deep');
    if (name === '..') {
      if (reached.pop() === undefined) throw badEntry(path, 'is a link that leads outside the charm');
      continue;
    }
    const content = tree.get([...reached, name].join('/'));
    if (content?.kind === 'symlink') ahead.unshift(...namesIn(content.target));
    else reached.push(name);
  }
  return reached.join('/');
}

function checkLinks(tree: Tree): void {
  const links = [...tree].flatMap(([path, content]) => (content.kind === 'symlink' ? { path, ...content } : []));
  for (const { path, target } of links) {
    const flaw = target === '' ? 'is empty' : flawInPath(target);
    if (flaw) throw badEntry(path, `is a link whose target ${flaw}; it must be a relative path within the charm`);
  }
  for (const { path } of links) resolve(tree, path);
}

function addFoldersAbove(tree: Map<string, Content>, path: string): void {
  for (let end = path.lastIndexOf('/'); end > 0; end = path.lastIndexOf('/', end - 1)) {
    const parent = path.slice(0, end);
    const kind = tree.get(parent)?.kind;
    if (kind === 'folder') return;
    if (kind) throw badEntry(path, `lies below ${parent}, which is a ${kind}`);
    tree.set(parent, { kind: 'folder' });
    checkCount(tree.size);
  }
}

/** Drops a folder that holds everything else. */
function unwrap(tree: Tree): Tree {
  const [top, ...others] = [...tree.keys()].filter((path) => !path.includes('/'));
  if (top === undefined || others.length > 0 || tree.get(top)?.kind !== 'folder') return tree;
  return new Map(
    [...tree].filter(([path]) => path !== top).map(([path, content]) => [path.slice(top.length + 1), content]),
  );
}

export function treeOf(entries: readonly Entry[]): Tree {
  const whole = new Map<string, Content>();
  for (const { path: given, content } of entries) {
    const names = checkedNamesIn(given);
    if (names.length === 0 || names.some(isLitter)) continue;
    const path = names.join('/');
    const earlier = whole.get(path);
    if (earlier && (earlier.kind !== 'folder' || content.kind !== 'folder'))
      throw badEntry(path, 'is in the archive twice');
    whole.set(path, content);
  }
  for (const path of [...whole.keys()]) addFoldersAbove(whole, path);
  const tree = unwrap(whole);
  checkLinks(tree);
  return tree;
}
