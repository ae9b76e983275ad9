import { isObject, validateSync } from 'class-validator';
import { findUnstorable, makeStorable } from '#libs/domain';
import type { Shape, ShapeName } from '../route';
import * as shapes from './all';
import { type Field, fieldsOf, type ShapeClass } from './field';

/** A request that does not have its shape. The message starts with the field. */
export class InvalidField extends Error {
  constructor(
    readonly field: string,
    readonly problem: string,
  ) {
    super(`${field}: ${problem}`);
  }
}

/** `path` is for what is only a part of a body. */
export function parseBody<Name extends ShapeName>(name: Name, body: unknown = {}, path?: string): Shape<Name> {
  if (!isObject(body)) throw new InvalidField(path ?? 'body', 'must be a JSON object');
  const parsed = build(shapes[name], body, path === undefined ? '' : `${path}.`);
  // Only now is the nesting known to be shallow.
  const odd = findUnstorable(parsed);
  if (odd) throw new InvalidField(odd.join('.'), 'must be valid Unicode, with no NUL character');
  return parsed as Shape<Name>;
}

type Query = Readonly<Record<string, string | readonly string[]>>;

/** Every route takes `project`, so that a client can send it blindly. */
export function parseQuery<Name extends ShapeName>(name: Name, query: Query): Shape<Name> {
  const fields = fieldsOf(shapes[name]);
  const read = Object.entries(query)
    .filter(([key]) => key !== 'project' || fields.has(key))
    .map(([key, text]) => [key, fields.get(key)?.kind.fromQuery?.(text) ?? text]);
  return parseBody(name, Object.fromEntries(read));
}

/** class-validator searches the rules of every class on each call, so it is asked only to say what is wrong. */
function isSound(fields: ReadonlyMap<string, Field>, given: object): boolean {
  for (const [key, { kind, required }] of fields) {
    const value: unknown = Reflect.get(given, key);
    if ((required || value !== undefined) && !kind.test(value)) return false;
  }
  return true;
}

function build(shape: ShapeClass, given: object, prefix: string): object {
  const fields = fieldsOf(shape);
  const keys = Object.keys(given);
  const unknown = keys.find((key) => !fields.has(key));
  if (unknown !== undefined) {
    const known = fields.size > 0 ? `the fields are ${[...fields.keys()].join(', ')}` : 'this request takes none';
    throw new InvalidField(prefix + makeStorable(unknown.slice(0, 100)), `is not a known field; ${known}`);
  }
  const built = Object.assign(new shape(), given);
  const [error] = isSound(fields, given) ? [] : validateSync(built, { stopAtFirstError: true });
  if (error) throw new InvalidField(prefix + error.property, Object.values(error.constraints ?? {}).join('; '));
  for (const [key, value] of Object.entries(given)) {
    const inner = fields.get(key)?.kind.shape;
    if (!inner) continue;
    if (Array.isArray(value)) value.forEach((item: object, index) => build(inner, item, `${prefix}${key}[${index}].`));
    else if (isObject(value)) build(inner, value, `${prefix}${key}.`);
  }
  return built;
}
