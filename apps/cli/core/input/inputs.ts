// The kinds of argument and flag that a verb can take. Each declares itself to commander, and reads back typed.
import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from '#libs/notation';

/** Throws a `UsageError` that says what was expected. */
export type Parse<T> = (text: string) => T;

export type Input<T> = Readonly<{ label: string; declare: (command: Command) => () => T }>;
export type Inputs = Readonly<Record<string, Input<unknown>>>;
export type ValuesOf<I extends Inputs> = { readonly [Name in keyof I]: I[Name] extends Input<infer T> ? T : never };

export function declareAll<I extends Inputs>(command: Command, inputs: I): () => ValuesOf<I> {
  const readers = Object.entries(inputs).map(([name, input]) => [name, input.declare(command)] as const);
  return () => Object.fromEntries(readers.map(([name, read]) => [name, read()])) as ValuesOf<I>;
}

/** Keeps each value that commander hands to the parser that `add` registers. */
const collecting = <T>(
  label: string,
  parse: Parse<T>,
  add: (command: Command, keep: (text: string) => void) => void,
): Input<T[]> => ({
  label,
  declare(command) {
    const values: T[] = [];
    add(command, (text) => {
      try {
        values.push(parse(text));
      } catch (error) {
        throw error instanceof UsageError ? new InvalidArgumentError(error.message) : error;
      }
    });
    return () => values;
  },
});

export const mapped = <T, U>({ label, declare }: Input<T>, convert: (value: T) => U): Input<U> => ({
  label,
  declare(command) {
    const read = declare(command);
    return () => convert(read());
  },
});

const labelOf = (flags: string): string => /--[\w-]+/.exec(flags)?.[0] ?? flags;

/** `<name...>` or `[name...]`. */
export const rest = <T>(spec: string, help: string, parse: Parse<T>): Input<T[]> =>
  collecting(spec.replace(/[<>[\].]/g, ''), parse, (command, keep) => command.argument(spec, help, keep));

/** `<name>`. Commander runs no action without it. */
export const argument = <T>(spec: string, help: string, parse: Parse<T>): Input<T> =>
  mapped(rest(spec, help, parse), ([value]) => value as T);

/** `[name]`. */
export const optionalArgument = <T>(spec: string, help: string, parse: Parse<T>): Input<T | undefined> =>
  mapped(rest(spec, help, parse), ([value]) => value);

/** A flag that may be given many times. It reads as `undefined` if it is never given. */
export const repeated = <T>(flags: string, help: string, parse: Parse<T>): Input<T[] | undefined> =>
  mapped(
    collecting(labelOf(flags), parse, (command, keep) => command.option(flags, help, keep)),
    (values) => (values.length > 0 ? values : undefined),
  );

export const option = <T>(flags: string, help: string, parse: Parse<T>): Input<T | undefined> =>
  mapped(repeated(flags, help, parse), (values) => values?.at(-1));

export const optionOr = <T>(fallback: string, flags: string, help: string, parse: Parse<T>): Input<T> =>
  mapped(option(flags, `${help} (default: ${fallback})`, parse), (value) => value ?? parse(fallback));

/** A flag that must be given. */
export const required = <T>(flags: string, help: string, parse: Parse<T>): Input<T> =>
  mapped(option(flags, `${help} (required)`, parse), (value) => {
    if (value === undefined) throw new UsageError(`${labelOf(flags)} is needed.`);
    return value;
  });

const wordsIn = (text: string): string[] => text.split(/\s*,\s*/).filter(Boolean);

/** Values with commas between, or the flag given many times. The empty string is the empty list. */
export const commaList = <T>(flags: string, help: string, parse: Parse<T>): Input<T[] | undefined> =>
  mapped(
    repeated(flags, help, (text) => wordsIn(text).map(parse)),
    (lists) => lists?.flat(),
  );

/** Stands for a flag that only some of a family of verbs have. */
export const absent: Input<undefined> = { label: '', declare: () => () => undefined };

/** A repeated `KEY=VALUE`, as an object. */
export const pairs = <T>(
  flags: string,
  help: string,
  parse: Parse<readonly [string, T]>,
): Input<Record<string, T> | undefined> =>
  mapped(repeated(flags, help, parse), (entries) => entries && Object.fromEntries(entries));

/** True if it is given. */
export const flag = (flags: string, help: string): Input<boolean> => ({
  label: labelOf(flags),
  declare(command) {
    let given = false;
    const declared = new Option(flags, help);
    command.addOption(declared).on(`option:${declared.name()}`, () => (given = true));
    return () => given;
  },
});

/** `--NAME` or `--no-NAME`, and `undefined` with neither. Help lists the form that `flags` gives. */
export const toggle = (flags: string, help: string): Input<boolean | undefined> => ({
  label: flags,
  declare(command) {
    let value: boolean | undefined;
    const opposite = flags.startsWith('--no-') ? flags.replace('--no-', '--') : flags.replace('--', '--no-');
    for (const declared of [new Option(flags, help), new Option(opposite).hideHelp()]) {
      command.addOption(declared).on(`option:${declared.name()}`, () => (value = !declared.negate));
    }
    return () => value;
  },
});
