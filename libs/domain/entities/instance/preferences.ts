import { copierOf, DEFAULT_SPEC, fieldsWith, type InstanceSpec } from '#libs/instance-fields';
import { isSame } from '../../basics/differences';

export const PREFERENCE_FIELDS = fieldsWith('sentIn', 'preferences');

/**
 * The parts of a request that can change while its guest runs, or that a host has no use for. The host keeps them
 * for a log that has lost the instance. What is left out has its default.
 */
export type Preferences = Partial<Pick<InstanceSpec, (typeof PREFERENCE_FIELDS)[number]>>;

export const preferencesOf = (spec: InstanceSpec): Preferences =>
  Object.fromEntries(
    PREFERENCE_FIELDS.filter((field) => !isSame(spec[field], DEFAULT_SPEC[field])).map((field) => [field, spec[field]]),
  );

export const withEveryField = copierOf(PREFERENCE_FIELDS);
