// In a file that a person or a template wrote, quotes say little: `size: "3"` is a number, and `version: 2` a label's
// text. So each value is read as the type that its field has.
import { isString } from 'class-validator';
import { flagIn, numberIn } from '#libs/domain';
import type { Shape, ShapeName } from '../route';
import * as shapes from './all';
import { fieldsOf, type Schema, type ShapeClass } from './field';
import { isRecord } from './rules';
import { parseBody } from './parse';

/** What cannot be read so is left as it is, for the check to refuse. */
function coerce(value: unknown, schema: Schema, shape: ShapeClass | undefined): unknown {
  const { type, anyOf, items, additionalProperties: entry } = schema;
  const orNull: unknown = Array.isArray(anyOf) ? anyOf[0] : undefined;
  if (isRecord(orNull)) return coerce(value, orNull, shape);
  if (Array.isArray(value)) return isRecord(items) ? value.map((item) => coerce(item, items, shape)) : value;
  if (isRecord(value)) {
    if (!isRecord(entry)) return shape ? coerceFields(value, shape) : value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, coerce(inner, entry, shape)]));
  }
  if (type === 'string') return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
  if (!isString(value)) return value;
  if (type === 'boolean') return flagIn(value) ?? value;
  return type === 'integer' || type === 'number' ? (numberIn(value) ?? value) : value;
}

/** A list or a map with nothing under its key is not given. */
function coerceFields(given: Readonly<Record<string, unknown>>, shape: ShapeClass): unknown {
  const entries = Object.entries(given).flatMap(([key, value]) => {
    const rule = fieldsOf(shape).get(key)?.rule;
    if (value === null && (rule?.schema.type === 'array' || rule?.schema.type === 'object')) return [];
    return [[key, rule ? coerce(value, rule.schema, rule.shape) : value] as const];
  });
  return Object.fromEntries(entries);
}

export const parseCoerced = <Name extends ShapeName>(name: Name, body: unknown, path?: string): Shape<Name> =>
  parseBody(name, isRecord(body) ? coerceFields(body, shapes[name]) : body, path);
