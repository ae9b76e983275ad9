// Every list of an instance's fields comes from here, so that none has to be kept by hand.
import { FIELDS, type InstanceSpec } from './fields';
import type { Plain, Traits } from './traits';

export type FieldName = keyof InstanceSpec;

export type FieldWith<Trait> = { [Name in FieldName]: (typeof FIELDS)[Name] extends Trait ? Name : never }[FieldName];

export const FIELD_NAMES = Object.keys(FIELDS) as readonly FieldName[];

export const fieldsWith = <Trait extends keyof Traits, Value extends Traits[Trait]>(
  trait: Trait,
  value: Value,
): FieldWith<Record<Trait, Value>>[] =>
  FIELD_NAMES.filter(
    (name): name is FieldWith<Record<Trait, Value>> => (FIELDS[name] satisfies Traits as Traits)[trait] === value,
  );

export const except = <Name extends FieldName, const Left extends FieldName>(
  names: readonly Name[],
  left: readonly Left[],
): Exclude<Name, Left>[] => names.filter((name): name is Exclude<Name, Left> => !left.includes(name as never));

export type PlainField = FieldWith<Plain>;

export const isPlain = <Name extends FieldName>(name: Name): name is Name & PlainField =>
  FIELDS[name].kind !== 'custom';

export const PLAIN_FIELDS = FIELD_NAMES.filter(isPlain);

/** An object with a value for each of these fields. */
export const byField = <Name extends FieldName, Value>(
  names: readonly Name[],
  valueOf: (name: Name) => Value,
): Record<Name, Value> => Object.fromEntries(names.map((name) => [name, valueOf(name)])) as Record<Name, Value>;

export const DEFAULT_SPEC = byField(FIELD_NAMES, (name) => FIELDS[name].default) as InstanceSpec;

/** Those of these fields that are given, and nothing else. */
export const pick = <From extends Partial<Record<Name, unknown>>, Name extends FieldName>(
  from: From,
  names: readonly Name[],
): Partial<Pick<From, Name>> =>
  Object.fromEntries(names.flatMap((name) => (from[name] === undefined ? [] : [[name, from[name]]]))) as never;

/** Makes a function that copies these fields and no others, with the default for any that is missing. */
export function copierOf<Name extends FieldName>(
  names: readonly Name[],
): (from: Partial<Pick<InstanceSpec, Name>>) => Pick<InstanceSpec, Name> {
  const defaults = pick(DEFAULT_SPEC, names) as Pick<InstanceSpec, Name>;
  return (from) => {
    // An object that gets its keys one by one becomes a hash table, which is slow to read and to write as JSON.
    const copy = { ...defaults };
    for (const name of names) {
      const value = from[name];
      if (value !== undefined) copy[name] = value;
    }
    return copy;
  };
}

/** Those in which a guest may differ from its spec. */
export const MACHINE_FIELDS = fieldsWith('changes', 'next-boot');

export type MachineField = (typeof MACHINE_FIELDS)[number];

export type MachineValues = Partial<Pick<InstanceSpec, MachineField>>;

/** Those that a run's spec has as they are. */
export const RUN_FIELDS = fieldsWith('sentIn', 'spec');

export const runFieldsOf = copierOf(RUN_FIELDS);

export type RunFields = ReturnType<typeof runFieldsOf>;
