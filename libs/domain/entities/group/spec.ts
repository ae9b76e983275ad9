// A group's spec, as its operator writes it.
import type { Labels } from '#libs/placement';
import type { Template } from '../../values/instance-spec';

export const MAX_GROUP_SIZE = 10_000;
export const FLAVOR_PLUGINS = ['vanilla', 'combo'] as const;
export const ON_FAILURE = ['rollback', 'pause'] as const;

/** It has one of the three. */
export type Probe = Readonly<{
  tcp?: Readonly<{ port: number }>;
  http?: Readonly<{ port?: number; path?: string }>;
  exec?: Readonly<{ command: readonly string[] }>;
}>;

export type HealthSpec = Probe &
  Readonly<{ intervalSeconds?: number; timeoutSeconds?: number; startSeconds?: number; graceSeconds?: number }>;

/** `flavors` is for `combo`, and the rest for `vanilla`. */
export type FlavorSpec = Readonly<{
  plugin: (typeof FLAVOR_PLUGINS)[number];
  properties?: Readonly<{
    init?: readonly string[];
    tags?: Labels;
    attachments?: readonly string[];
    health?: Probe;
    drain?: Readonly<{ command: readonly string[]; timeoutSeconds?: number }>;
    flavors?: readonly FlavorSpec[];
  }>;
}>;

export type UpdateSpec = Readonly<{
  maxUnavailable?: number;
  maxSurge?: number;
  timeoutSeconds?: number;
  onFailure?: (typeof ON_FAILURE)[number];
  last?: string;
  never?: string;
}>;

/** All of a spec but its allocation. */
export type Blueprint = Readonly<{
  template: Template;
  flavor?: FlavorSpec;
  health?: HealthSpec;
  update?: UpdateSpec;
  maxParallel?: number;
}>;

export type GroupSpec = Blueprint & Readonly<{ size?: number; logicalIds?: readonly string[] }>;

const withoutCommand = ({ exec, ...open }: HealthSpec): HealthSpec => open;

function flavorWithoutSecrets({ plugin, properties }: FlavorSpec): FlavorSpec {
  if (!properties) return { plugin };
  const { init, drain, health, flavors, ...rest } = properties;
  const open = { ...rest, ...(health && { health: withoutCommand(health) }) };
  return { plugin, properties: flavors ? { flavors: flavors.map(flavorWithoutSecrets) } : open };
}

/** User data, init lines, and the commands of checks and drains may hold passwords. */
export function withoutSecrets({ template: { userData, ...template }, flavor, health, ...rest }: Blueprint): Blueprint {
  return {
    template,
    ...(flavor && { flavor: flavorWithoutSecrets(flavor) }),
    ...(health && { health: withoutCommand(health) }),
    ...rest,
  };
}
