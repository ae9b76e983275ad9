import type { Command } from 'commander';
import type { Route } from '#libs/contract';
import { declareAll, type Inputs, type ValuesOf } from './input/inputs';
import type { Session } from './session';

type Description = Readonly<{
  name: string;
  summary: string;
  aliases?: readonly string[];
  /** The route that it stands for. */
  route?: Route;
  /** The route that it takes for all that match a pattern or labels. */
  bulkRoute?: Route;
  /** Routes that it draws on, and that have no verb of their own. */
  otherRoutes?: readonly Route[];
  /** Whole command lines, less the word `drover`. */
  examples: readonly string[];
}>;

/** An input that fills a field of the request has that field's name, so that a refusal can name the flag. */
export type Verb = Description &
  Readonly<{ inputs: Inputs; declare: (command: Command) => (session: Session) => Promise<void> }>;

export type Noun = Readonly<{
  name: string;
  summary: string;
  aliases?: readonly string[];
  verbs: readonly Verb[];
  /** Nouns that can also be reached through this one. */
  parts?: readonly Noun[];
}>;

type Definition<I extends Inputs> = Description &
  Readonly<{ inputs: I; run: (session: Session, values: ValuesOf<I>) => Promise<void> }>;

/** What people try, for a verb of any noun. */
const USUAL_ALIASES: Readonly<Record<string, readonly string[]>> = {
  create: ['add'],
  list: ['ls'],
  show: ['get'],
  set: ['update'],
  destroy: ['rm', 'delete', 'remove'],
  remove: ['rm', 'delete'],
  delete: ['rm', 'remove', 'destroy'],
};

export const verb = <I extends Inputs>({ run, ...definition }: Definition<I>): Verb => ({
  aliases: USUAL_ALIASES[definition.name],
  ...definition,
  declare(command) {
    const read = declareAll(command, definition.inputs);
    return async (session) => run(session, read());
  },
});
