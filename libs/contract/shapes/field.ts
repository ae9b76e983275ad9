// A field is declared once, by a decorator that hands its rule to class-validator and its schema to @nestjs/swagger.
import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { getMetadataStorage, IsOptional, ValidateBy, ValidateNested, ValidationTypes } from 'class-validator';

export type ShapeClass = new () => object;
export type Schema = Readonly<Record<string, unknown>>;

export type Rule = Readonly<{
  schema: Schema;
  /** Completes "must be ...". */
  expected: string;
  test: (value: unknown) => boolean;
  /** The class of the value, or of its items. */
  shape?: ShapeClass;
  /** Reads the value from a query string. */
  fromQuery?: (text: string | readonly string[]) => unknown;
}>;

export type Field = Readonly<{ rule: Rule; description: string }>;

const documented = (required: boolean) => (rule: Rule, description: string) =>
  ApiProperty({ ...rule.schema, description, required });

const validated = (required: boolean) => (rule: Rule, description: string) =>
  applyDecorators(
    documented(required)(rule, description),
    ValidateBy({
      // A check of this name is the only one that runs on a field that is left out.
      name: required ? ValidationTypes.IS_DEFINED : 'rule',
      constraints: [{ rule, description } satisfies Field],
      validator: {
        validate: rule.test,
        defaultMessage: (args) => `${args?.value === undefined ? 'is needed, and ' : ''}must be ${rule.expected}`,
      },
    }),
    ...(rule.shape ? [ValidateNested(), ...(rule.test(null) ? [IsOptional()] : [])] : []),
  );

/** The fields of a request or a query. */
export const Needs = validated(true);
export const Accepts = validated(false);

/** The fields of an answer. They have no validators, since each class that has any slows every validation. */
export const Has = documented(true);
export const MayHave = documented(false);

const cache = new Map<ShapeClass, ReadonlyMap<string, Field>>();

/** The fields of a request, those that it inherits first. */
export function fieldsOf(shape: ShapeClass): ReadonlyMap<string, Field> {
  const cached = cache.get(shape);
  if (cached) return cached;
  const parent = Object.getPrototypeOf(shape) as ShapeClass;
  const fields = new Map(parent === Function.prototype ? [] : fieldsOf(parent));
  for (const check of getMetadataStorage().getTargetValidationMetadatas(shape, '', false, false)) {
    if (check.name === 'rule' || check.name === ValidationTypes.IS_DEFINED)
      fields.set(check.propertyName, check.constraints[0] as Field);
  }
  cache.set(shape, fields);
  return fields;
}
