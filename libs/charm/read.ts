import { createHash } from 'node:crypto';
import type { CharmContent } from '#libs/domain';
import { decodeText } from '#libs/document';
import { Failure } from '#libs/runtime';
import { readArchive } from './archive';
import { parseConfig } from './config';
import { badEntry, TooLarge, type Tree } from './entry';
import { withRunnableHooks } from './hooks';
import { parseMetadata } from './metadata';
import { writeTar } from './tar';
import { resolve, treeOf } from './tree';

/** `content` has the digest and size of `tar`. */
export type CheckedCharm = Readonly<{ content: CharmContent; revision: number | undefined; tar: Buffer }>;

/** Metadata and options travel in one event. */
const MAX_DESCRIPTION_KIB = 256;

function fileAt(tree: Tree, path: string): Buffer | undefined {
  if (!tree.has(path)) return undefined;
  const content = tree.get(resolve(tree, path));
  if (content?.kind !== 'file') throw badEntry(path, 'is not a file');
  return content.bytes;
}

/** A charm whose options were passed over would fail much later, and far from the cause. */
function yamlAt(tree: Tree, stem: string): Buffer | undefined {
  const name = `${stem}.yaml`;
  const bytes = fileAt(tree, name);
  const lookalike = [...tree.keys()].find((path) => [name, `${stem}.yml`].includes(path.toLowerCase()));
  if (!bytes && lookalike) throw badEntry(lookalike, `must be named ${name}`);
  return bytes;
}

function parseRevision(bytes: Buffer): number {
  const text = decodeText(bytes)?.trim() ?? '';
  if (!/^\d{1,8}$/.test(text)) throw new Failure('revision:1: must be a whole number of up to 8 digits');
  return Number(text);
}

/** Throws a `Failure` that names the file at fault. */
export async function readCharm(upload: Buffer): Promise<CheckedCharm> {
  const tree = treeOf(await readArchive(upload));
  const metadataFile = yamlAt(tree, 'metadata');
  if (!metadataFile) throw new Failure("metadata.yaml: there is none at the top of the charm's folder");
  const metadata = parseMetadata(metadataFile);
  const configFile = yamlAt(tree, 'config');
  const described = { ...metadata, options: configFile ? parseConfig(configFile) : {} };
  if (Buffer.byteLength(JSON.stringify(described)) > MAX_DESCRIPTION_KIB * 1024)
    throw new TooLarge(`metadata.yaml and config.yaml can hold ${MAX_DESCRIPTION_KIB} KiB between them`);
  const revisionFile = fileAt(tree, 'revision');
  const revision = revisionFile && parseRevision(revisionFile);
  const tar = await writeTar(withRunnableHooks(tree, metadata));
  const digest = `sha256:${createHash('sha256').update(tar).digest('hex')}`;
  return { content: { ...described, digest, sizeBytes: tar.length }, revision, tar };
}
