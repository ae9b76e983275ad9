import { isSame } from '../../basics/differences';
import { type InstanceSpec, withDefaults } from '../../values/instance-spec';

const FIELDS = [
  'protected',
  'labels',
  'priority',
  'autostart',
  'retryBroken',
  'anyCpu',
  'manual',
  'role',
  'host',
  'hostLabels',
  'apart',
  'hints',
  'cpu',
] as const;

/**
 * The parts of a request that can change while its guest runs, or that a host has no use for. The host keeps them
 * for a log that has lost the instance. What is left out has its default.
 */
export type Preferences = Partial<Pick<InstanceSpec, (typeof FIELDS)[number]>>;

const DEFAULTS = withDefaults({ name: '' });

export const preferencesOf = (spec: InstanceSpec): Preferences =>
  Object.fromEntries(
    FIELDS.filter((field) => !isSame(spec[field], DEFAULTS[field])).map((field) => [field, spec[field]]),
  );

export const withEveryField = (preferences: Preferences): Preferences =>
  Object.fromEntries(FIELDS.map((field) => [field, preferences[field] ?? DEFAULTS[field]]));
