// The schemas of an instance's plain fields, made from the table in libs/instance-fields.
import { z } from 'zod';
import {
  byField,
  type FieldName,
  FIELDS,
  type InstanceSpec,
  isPlain,
  type Kind,
  type PlainField,
} from '#libs/instance-fields';

type Schemas<Name extends FieldName> = {
  [Each in Name & PlainField]: z.ZodType<InstanceSpec[Each], InstanceSpec[Each]>;
};

function schemaOf(kind: Kind, text: z.ZodType<string>): z.ZodType {
  if (typeof kind !== 'string') return 'listOf' in kind ? z.array(z.enum(kind.listOf)) : z.enum(kind);
  if (kind === 'flag') return z.boolean();
  if (kind === 'text') return text;
  return kind === 'integer' ? z.int32() : z.int32().positive();
}

/** Leaves out those of these fields that are not plain. With `defaulted`, one that is missing reads as its default. */
export const plainSchemasOf = <Name extends FieldName>(
  names: readonly Name[],
  { text = z.string(), defaulted = false }: Readonly<{ text?: z.ZodType<string>; defaulted?: boolean }> = {},
): Schemas<Name> =>
  byField(names.filter(isPlain), (name: PlainField) => {
    const { kind, default: value } = FIELDS[name];
    const schema = value === null ? schemaOf(kind, text).nullable() : schemaOf(kind, text);
    return defaulted ? schema.default(value) : schema;
  }) as Schemas<Name>;
