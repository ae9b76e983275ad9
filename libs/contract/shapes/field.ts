// One decorator gives a field both its class-validator rule and its JSON Schema, so the two cannot drift apart.
import { ValidateBy, ValidateIf } from 'class-validator';

export type ShapeClass = new () => object;
export type Schema = Readonly<Record<string, unknown>>;

export type Kind = Readonly<{
  schema: Schema;
  /** Completes "must be ...". */
  expected: string;
  test: (value: unknown) => boolean;
  /** The class of the value, or of its items. */
  shape?: ShapeClass;
  /** Reads the value from a query string. */
  fromQuery?: (text: string | readonly string[]) => unknown;
}>;

export type Field = Readonly<{ kind: Kind; description: string; required: boolean }>;

const declared = new Map<object, Map<string, Field>>();

/** The fields of a class and of those that it extends. */
export function fieldsOf(shape: object): ReadonlyMap<string, Field> {
  const fields = declared.get(shape);
  if (fields) return fields;
  const parent = Object.getPrototypeOf(shape) as object | null;
  return parent ? fieldsOf(parent) : new Map();
}

const field =
  (required: boolean) =>
  (kind: Kind, description: string) =>
  (prototype: object, name: string): void => {
    const shape = prototype.constructor;
    declared.set(shape, new Map(fieldsOf(shape)).set(name, { kind, description, required }));
    if (!required) ValidateIf((_object, value) => value !== undefined)(prototype, name);
    ValidateBy({
      name: 'kind',
      validator: {
        validate: kind.test,
        defaultMessage: (args) => `${args?.value === undefined ? 'is needed, and ' : ''}must be ${kind.expected}`,
      },
    })(prototype, name);
  };

export const Has = field(true);
export const MayHave = field(false);
