import { isObject, validateSync, type ValidationError } from 'class-validator';
import { findUnstorable, makeStorable } from '#libs/domain';
import type { Shape, ShapeName } from '../route';
import * as shapes from './all';
import { fieldsOf, type ShapeClass } from './field';

/** A request that does not have its shape. The message starts with the field. */
export class InvalidField extends Error {
  constructor(
    readonly field: string,
    readonly problem: string,
  ) {
    super(`${field}: ${problem}`);
  }
}

export function unknownField(path: string, key: string, known: readonly string[]): InvalidField {
  const hint = known.length > 0 ? `the fields are ${known.join(', ')}` : 'this request takes none';
  return new InvalidField(path + makeStorable(key.slice(0, 100)), `is not a known field; ${hint}`);
}

const OPTIONS = { skipUndefinedProperties: true, stopAtFirstError: true, forbidUnknownValues: false };

/** `path` is for what is only a part of a body. */
export function parseBody<Name extends ShapeName>(name: Name, body: unknown = {}, path?: string): Shape<Name> {
  if (!isObject(body)) throw new InvalidField(path ?? 'body', 'must be a JSON object');
  const prefix = path === undefined ? '' : `${path}.`;
  const [error] = validateSync(instantiate(shapes[name], body, prefix), OPTIONS);
  if (error) throw firstFault(error, prefix);
  // Only now is the nesting known to be shallow.
  const odd = findUnstorable(body);
  if (odd) throw new InvalidField(odd.join('.'), 'must be valid Unicode, with no NUL character');
  return { ...body } as Shape<Name>;
}

type Query = Readonly<Record<string, string | readonly string[]>>;

/** Every route takes `project`, so that a client can send it blindly. */
export function parseQuery<Name extends ShapeName>(name: Name, query: Query): Shape<Name> {
  const fields = fieldsOf(shapes[name]);
  const read = Object.entries(query)
    .filter(([key]) => key !== 'project' || fields.has(key))
    .map(([key, text]) => [key, fields.get(key)?.rule.fromQuery?.(text) ?? text]);
  return parseBody(name, Object.fromEntries(read));
}

/**
 * Gives each object its class, by which class-validator finds its rules. class-transformer recurses without bound and
 * breaks on a label named "constructor", and class-validator's own whitelist lets that key and "__proto__" through.
 */
function instantiate(shape: ShapeClass, given: object, path: string): object {
  const fields = fieldsOf(shape);
  const instance = new shape() as Record<string, unknown>;
  for (const key of Object.keys(given)) {
    const rule = fields.get(key)?.rule;
    if (!rule) throw unknownField(path, key, [...fields.keys()]);
    const value: unknown = Reflect.get(given, key);
    const inner = rule.shape;
    if (!inner || !value || !rule.test(value)) instance[key] = value;
    else if (!Array.isArray(value)) instance[key] = instantiate(inner, value, `${path}${key}.`);
    else instance[key] = value.map((item: object, index) => instantiate(inner, item, `${path}${key}[${index}].`));
  }
  return instance;
}

function firstFault(
  { target, property, constraints = {}, children = [] }: ValidationError,
  path: string,
): InvalidField {
  const field = Array.isArray(target) ? `${path.slice(0, -1)}[${property}]` : path + property;
  return children[0]
    ? firstFault(children[0], `${field}.`)
    : new InvalidField(field, Object.values(constraints).join());
}
