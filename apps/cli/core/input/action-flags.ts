import type { Action, hostActions, instanceActions, Shape } from '#libs/contract';
import { flag, type Input, option } from './inputs';
import { parseRef } from './values';

type Rows = typeof instanceActions & typeof hostActions;
type BodyName = { [Verb in keyof Rows]: Rows[Verb] extends { body: infer Name } ? Name : never }[keyof Rows];

/** The flags for each action's body. The compiler asks for one for every field. */
const BODY_INPUTS: { readonly [Name in BodyName]: { [Field in keyof Shape<Name>]-?: Input<Shape<Name>[Field]> } } = {
  StopRequest: { force: flag('-f, --force', 'Kill the guest at once, without a clean shutdown') },
  MigrateRequest: {
    host: option('--to <host>', 'Host to move to (default: the scheduler chooses)', parseRef),
    storage: option('--storage <pool>', 'Also move its disks to this pool', parseRef),
  },
  DrainRequest: { stop: flag('--stop', 'Stop the instances that cannot move, and leave the disks that cannot') },
};

export const bodyInputsOf = ({ body }: Action): object =>
  Object.entries(BODY_INPUTS).find(([name]) => name === body)?.[1] ?? {};
