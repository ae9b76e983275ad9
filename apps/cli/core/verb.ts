import type { Command } from 'commander';
import { declareAll, type Inputs, type ValuesOf } from './input/inputs';
import type { Session } from './session';
import type { Heading, VerbDescription } from './verb-description';

export type Verb = VerbDescription & Readonly<{ declare: (command: Command) => (session: Session) => Promise<void> }>;

export type Noun = Heading &
  Readonly<{
    verbs: readonly Verb[];
    /** Nouns that can also be reached through this one. */
    parts?: readonly Noun[];
  }>;

type Definition<I extends Inputs> = Omit<VerbDescription, 'inputs'> &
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
