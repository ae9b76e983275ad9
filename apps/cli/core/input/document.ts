import { type Dialect, type Document, MAX_DOCUMENT_BYTES, parseDocument } from '#libs/document';
import { Failure } from '#libs/runtime';
import { readUpTo } from './files';

/** `-` is standard input. */
export async function readDocument(path: string, dialect?: Dialect): Promise<Document> {
  const source = path === '-' ? 'standard input' : path;
  const bytes = await readUpTo(path, MAX_DOCUMENT_BYTES);
  if (!bytes) throw new Failure(`${source}: it is larger than 1 MiB`);
  return parseDocument(bytes, source, dialect);
}
