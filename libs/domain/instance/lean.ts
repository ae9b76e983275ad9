// An instance without its fields that are null or empty, which are nearly half of them. It is stored and read that much
// sooner, and those that are made whole again share what they lack.
import type { Stamp } from '../entity';
import { assemble, NO_SECRETS, UNPLACED } from './events';
import type { Instance } from './instance';
import { type InstanceSpec, withDefaults } from './spec';

export type LeanInstance = Readonly<Omit<Partial<Instance>, 'spec'> & { spec: Partial<InstanceSpec> }>;

/** Each field that can be null or empty is so here. */
const BLANK_SPEC = withDefaults({ name: '' });

function isBlank(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return value === null;
  return (Array.isArray(value) ? value : Object.keys(value)).length === 0;
}

function withoutBlanks<T extends object>(whole: T): Partial<T> {
  const lean: Partial<T> = {};
  for (const key in whole) if (!isBlank(whole[key])) lean[key] = whole[key];
  return lean;
}

export const toLean = (instance: Instance): LeanInstance =>
  Object.assign(withoutBlanks(instance), { spec: withoutBlanks(instance.spec) });

export function fromLean(
  lean: LeanInstance & Stamp & Pick<Instance, 'project' | 'user' | 'state' | 'meter'>,
): Instance {
  const { project, user, state, reason = null, meter, secrets = NO_SECRETS } = lean;
  const spec = Object.assign({ ...BLANK_SPEC }, lean.spec);
  return assemble(lean, { project, user, state, reason, meter }, { spec, secrets }, UNPLACED, lean);
}
