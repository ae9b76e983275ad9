import type { Action, hostActions, instanceActions, Shape } from '#libs/contract';
import { flag, type Input, option } from './inputs';
import { parseRef, parseStorage } from './values';

type Rows = typeof instanceActions & typeof hostActions;
type BodyName = { [Verb in keyof Rows]: Rows[Verb] extends { body: infer Name } ? Name : never }[keyof Rows];

/** The flags for each action's body. The compiler asks for one for every field. */
const BODY_INPUTS: { readonly [Name in BodyName]: { [Field in keyof Shape<Name>]-?: Input<Shape<Name>[Field]> } } = {
  StopRequest: { force: flag('-f, --force', 'Kill it at once, with no power button') },
  MigrateRequest: {
    host: option('--to <host>', "Where to; the scheduler's choice by default", parseRef),
    storage: option('--storage <kind>', 'Move its disks to local or shared storage on the way', parseStorage),
  },
  DrainRequest: { stop: flag('--stop', 'Stop the instances that cannot move') },
};

export const bodyInputsOf = ({ body }: Action): object =>
  Object.entries(BODY_INPUTS).find(([name]) => name === body)?.[1] ?? {};
