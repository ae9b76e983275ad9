// A spec's way from a file and back. It is loaded on demand, as the YAML library would slow every command's start.
import { parse } from 'node:path';
import { Document, Scalar, visit } from 'yaml';
import { ApiError } from '#libs/client';
import { type CommitView, type GroupSpecRequest, routes } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { escapeControls } from '#libs/runtime';
import type { Session } from '../core';
import { readDocument } from '../core/input/document';
import type { Send } from './plan';

type Request = Readonly<{ file: string; name: string | undefined }>;

/** The keys that lead to the group's name: in drover's shape, or in one of InfraKit's three. */
function pathToName(fields: object): string[] | undefined {
  const find = (within: object, pattern: RegExp): [string, unknown] | undefined =>
    Object.entries(within).find(([key]) => pattern.test(key));
  const [outer, inner] =
    find(fields, /^metadata$/i) ?? (find(fields, /^plugin$/i) && find(fields, /^properties$/i)) ?? [];
  const within = typeof inner === 'object' && inner !== null ? inner : fields;
  const [key] = find(within, /^name$/i) ?? find(within, /^id$/i) ?? [];
  return key === undefined ? undefined : within === fields ? [key] : [outer ?? '', key];
}

const valueUnder = (within: unknown, key: string): unknown =>
  typeof within === 'object' && within !== null ? Reflect.get(within, key) : undefined;

const withValue = (within: unknown, [key, ...rest]: readonly string[], value: string): unknown =>
  key === undefined ? value : Object.assign({}, within, { [key]: withValue(valueUnder(within, key), rest, value) });

/** Gives a function that commits it. */
export async function readSpec(session: Session, { file, name }: Request): Promise<Send<CommitView>> {
  const { fields, placeOf } = await readDocument(file, 'spec');
  const key = pathToName(fields);
  const written = key?.reduce<unknown>(valueUnder, fields);
  const text = typeof written === 'string' || typeof written === 'number' ? String(written) : '';
  const own = /\w/.test(text) ? text.replace(/^group[\w-]*\//, '') : undefined;
  if (file === '-' && !name && !key) throw new UsageError('The spec names no group, so --name is needed.');
  const ref = name ?? own ?? parse(file).name;
  // The gateway judges its shape.
  const spec = name && key ? withValue(fields, key, name) : fields;
  const withPlace = (error: unknown): never => {
    if (!(error instanceof ApiError) || error.field === undefined) throw error;
    const isOfName = /^((metadata\.)?name|(Properties\.)?id)$/i.test(error.field);
    if (isOfName && name) throw error;
    const advice = isOfName && !key ? `. It is "${ref}", after the file; pass --name` : '';
    const detail = `${placeOf(error.field)}: ${error.detail}${advice}`;
    throw new ApiError(Object.assign({}, error.problem, { detail }));
  };
  return (query) => session.call(routes.commitGroup, { ref, query, body: spec as GroupSpecRequest }).catch(withPlace);
}

/** Only between double quotes can YAML spell out a control character. */
export function specText(spec: GroupSpecRequest): string {
  const document = new Document(spec);
  const escaped = (text: string): string => escapeControls(text, '\n\t');
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === 'string' && escaped(node.value) !== node.value) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escaped(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}
