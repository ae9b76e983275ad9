// In a file that a person or a template wrote, quotes say little: `size: "3"` is a number, and `version: 2` a label's
// text. So each value is read as the type that its field has.
import { isString } from 'class-validator';
import { flagIn, numberIn } from '#libs/domain';
import type { Shape, ShapeName } from '../route';
import * as shapes from './all';
import { fieldsOf, type Schema, type ShapeClass } from './field';
import { isRecord } from './kinds';
import { parseBody } from './parse';

/** What cannot be read so is left as it is, for the check to refuse. */
function asTyped(value: unknown, schema: Schema, shape: ShapeClass | undefined): unknown {
  const { type, anyOf, items, additionalProperties: entry } = schema;
  const orNull: unknown = Array.isArray(anyOf) ? anyOf[0] : undefined;
  if (isRecord(orNull)) return asTyped(value, orNull, shape);
  if (Array.isArray(value)) return isRecord(items) ? value.map((item) => asTyped(item, items, shape)) : value;
  if (isRecord(value)) {
    if (!isRecord(entry)) return shape ? inShape(value, shape) : value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, asTyped(inner, entry, shape)]));
  }
  if (type === 'string') return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
  if (!isString(value)) return value;
  if (type === 'boolean') return flagIn(value) ?? value;
  return type === 'integer' || type === 'number' ? (numberIn(value) ?? value) : value;
}

/** A list or a map with nothing under its key is not given. */
function inShape(given: Readonly<Record<string, unknown>>, shape: ShapeClass): unknown {
  const entries = Object.entries(given).flatMap(([key, value]) => {
    const kind = fieldsOf(shape).get(key)?.kind;
    if (value === null && (kind?.schema.type === 'array' || kind?.schema.type === 'object')) return [];
    return [[key, kind ? asTyped(value, kind.schema, kind.shape) : value] as const];
  });
  return Object.fromEntries(entries);
}

export const parseLoosely = <Name extends ShapeName>(name: Name, body: unknown, path?: string): Shape<Name> =>
  parseBody(name, isRecord(body) ? inShape(body, shapes[name]) : body, path);
