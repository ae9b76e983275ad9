// An instance without its fields that are null or empty, which are nearly half of them. It is stored and read that much
// sooner, and those that are made whole again share what they lack. A field is left out only if it equals the value
// that takes its place, which never changes.
import { DEFAULT_SPEC, type InstanceSpec } from '#libs/instance-fields';
import type { Stamp } from '../../basics/entity';
import { NO_REASON } from '../../basics/reason';
import { assemble, NO_SECRETS, UNPLACED } from './events';
import type { Instance } from './instance';

export type CompactInstance = Readonly<Omit<Partial<Instance>, 'spec'> & { spec: Partial<InstanceSpec> }>;

const BLANK_INSTANCE: Partial<Instance> = { ...UNPLACED, ...NO_REASON, secrets: NO_SECRETS };

const isEmpty = (value: unknown): boolean =>
  typeof value === 'object' && value !== null && (Array.isArray(value) ? value : Object.keys(value)).length === 0;

const isBlank = (value: unknown, blank: unknown): boolean =>
  value === null ? blank === null : isEmpty(value) && isEmpty(blank);

function withoutBlanks<T extends object>(whole: T, blanks: Partial<T>): Partial<T> {
  const compact: Partial<T> = {};
  for (const key in whole) if (!isBlank(whole[key], blanks[key])) compact[key] = whole[key];
  return compact;
}

export const toCompact = (instance: Instance): CompactInstance =>
  Object.assign(withoutBlanks(instance, BLANK_INSTANCE), { spec: withoutBlanks(instance.spec, DEFAULT_SPEC) });

export function fromCompact(
  compact: CompactInstance & Stamp & Pick<Instance, 'project' | 'user' | 'state' | 'meter'>,
): Instance {
  const { project, user, userId, state, reason = null, reasonCode = null, meter, secrets = NO_SECRETS } = compact;
  // What `toCompact` left out is in the blanks.
  const spec = Object.assign({ ...DEFAULT_SPEC }, compact.spec);
  const summary = { project, user, userId, state, reason, reasonCode, meter };
  return assemble(compact, summary, { spec, secrets }, UNPLACED, compact);
}
