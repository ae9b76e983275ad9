import type { Command } from 'commander';
import type { Route } from '#libs/contract';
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

/** A noun that also answers to its plural. */
export function noun(name: string, summary: string, verbs: readonly Verb[]): Noun {
  return { name, aliases: [`${name}s`], summary, verbs };
}

/** The summary is its route's, unless it has its own. */
type Definition<I extends Inputs> = Omit<VerbDescription, 'inputs' | 'summary'> &
  Readonly<{ summary: string } | { route: Route }> &
  Readonly<{ inputs?: I; run: (session: Session, values: ValuesOf<I>) => Promise<void> }>;

/** What people try, for a verb of any noun. */
export const USUAL_ALIASES: Readonly<Record<string, readonly string[]>> = {
  create: ['add'],
  list: ['ls'],
  show: ['get'],
  set: ['update'],
  destroy: ['rm', 'delete', 'remove'],
  remove: ['rm', 'delete'],
  delete: ['rm', 'remove', 'destroy'],
};

export const verb = <I extends Inputs>({ run, inputs = {} as I, ...definition }: Definition<I>): Verb => ({
  aliases: USUAL_ALIASES[definition.name],
  summary: definition.route?.summary ?? '',
  ...definition,
  inputs,
  declare(command) {
    const read = declareAll(command, inputs);
    return async (session) => run(session, read());
  },
});
