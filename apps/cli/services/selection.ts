import { UsageError } from '#libs/notation';
import { argument, flag, option, type Parse } from '../core/input/inputs';
import { parseRef } from '../core/input/values';

/** As a route takes it: the service, and the unit's number. */
export type UnitTarget = Readonly<{ ref: string; name: string }>;

export const parseUnit: Parse<UnitTarget> = (text) => {
  const [, service, name] = /^([\w-]+)\/(\d{1,15})$/.exec(text) ?? [];
  if (service === undefined || name === undefined) throw new UsageError('Expected SERVICE/NUMBER, such as blog/0.');
  return { ref: service, name };
};

export const targetOf = (unit: Readonly<{ name: string }>): UnitTarget => parseUnit(unit.name);

export const ref = argument('<service>', "The service's name or id", parseRef);
export const unit = argument('<unit>', 'The unit, such as blog/0', parseUnit);
export const to = option('--to <instance>', 'Put the unit on this instance', parseRef);
export const force = flag('-f, --force', 'Skip the remaining hooks');
