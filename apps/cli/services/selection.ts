import { expected } from '#libs/notation';
import { argument, flag, option, type Parse } from '../core/input';
import { parseRef } from '../core/input/values';

/** As a route takes it: the service, and the unit's number. */
export type UnitTarget = Readonly<{ ref: string; name: string }>;

export const parseUnit: Parse<UnitTarget> = (text) => {
  const [, service, name] = /^([\w-]+)\/(\d{1,15})$/.exec(text) ?? [];
  return service && name ? { ref: service, name } : expected('SERVICE/NUMBER, such as blog/0');
};

export const targetOf = (unit: Readonly<{ name: string }>): UnitTarget => parseUnit(unit.name);

export const ref = argument('<service>', "The service's name or id", parseRef);
export const unit = argument('<unit>', 'The unit, such as blog/0', parseUnit);
export const to = option('--to <instance>', 'Put the unit on this instance', parseRef);
export const force = flag('-f, --force', 'Skip the remaining hooks');
