// How two revisions differ, field by field.
import type { RevisionView } from '#libs/contract';
import { toned } from '#libs/notation';
import type { Line } from '../core/output';

/** A side that lacks the field has null. */
export type Change = Readonly<{ field: string; from: unknown; to: unknown }>;

type Content = Pick<RevisionView, 'imageDigest'> & Readonly<{ spec: object }>;

/** A list of plain values, such as a command, is one field. An empty object is one too, as `http: {}` means a check. */
function leavesOf(value: unknown, path: string): [string, unknown][] {
  if (typeof value !== 'object' || value === null || Object.keys(value).length === 0) return [[path, value]];
  if (!Array.isArray(value))
    return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, path ? `${path}.${key}` : key));
  if (value.every((item) => typeof item !== 'object')) return [[path, value]];
  return value.flatMap((item, index) => leavesOf(item, `${path}[${index}]`));
}

export function changesBetween(before: Content, after: Content): Change[] {
  const fieldsOf = ({ spec, imageDigest }: Content): Map<string, unknown> =>
    new Map(leavesOf({ ...spec, imageDigest }, ''));
  const [was, is] = [fieldsOf(before), fieldsOf(after)];
  return [...new Set([...was.keys(), ...is.keys()])]
    .map((field) => ({ field, from: was.get(field) ?? null, to: is.get(field) ?? null }))
    .filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to));
}

function linesOf(value: unknown): string[] {
  if (value === null) return [];
  if (typeof value === 'string') return value.split('\n');
  return Array.isArray(value) ? value.map((item) => JSON.stringify(item)) : [JSON.stringify(value)];
}

/** Leaves out the lines that both sides start or end with. */
export function changeLines({ field, from, to }: Change): Line[] {
  const [was, is] = [linesOf(from), linesOf(to)];
  const shorter = Math.min(was.length, is.length);
  let [head, tail] = [0, 0];
  while (head < shorter && was[head] === is[head]) head++;
  while (head + tail < shorter && was.at(-1 - tail) === is.at(-1 - tail)) tail++;
  return [
    toned('strong', head > 0 ? `${field}, from line ${head + 1}` : field),
    ...was.slice(head, was.length - tail).map((line) => toned('bad', `- ${line}`)),
    ...is.slice(head, is.length - tail).map((line) => toned('good', `+ ${line}`)),
  ];
}
