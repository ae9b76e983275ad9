// A flavor is what a kind of workload needs of its members: how to prepare one, judge its health, and drain it.
import type { Labels } from '#libs/placement';
import type { FlavorSpec, Probe } from './spec';

export type Check = Readonly<
  | { kind: 'tcp'; port: number }
  | { kind: 'http'; port: number; path: string }
  | { kind: 'exec'; command: readonly string[] }
>;

export type DrainCommand = Readonly<{ command: readonly string[]; timeoutMs: number }>;

/** What a new member gets beyond its template: lines of shell to run at its first boot, labels, and disks by name. */
export type Preparation = Readonly<{ init: readonly string[]; labels: Labels; attachments: readonly string[] }>;

export const UNPREPARED: Preparation = { init: [], labels: {}, attachments: [] };

export type Flavor = Readonly<{
  prepare: (member: Preparation) => Preparation;
  /** A member is healthy if all pass. */
  checks: readonly Check[];
  /** Run in turn in a member that is to be destroyed, which waits until all have succeeded. */
  drains: readonly DrainCommand[];
}>;

type Plugin = (properties: NonNullable<FlavorSpec['properties']>) => Flavor;

const DEFAULT_DRAIN_SECONDS = 60;

export const checksOf = ({ tcp, http, exec }: Probe = {}): Check[] => [
  ...(tcp ? [{ kind: 'tcp', port: tcp.port } as const] : []),
  ...(http ? [{ kind: 'http', port: http.port ?? 80, path: http.path ?? '/' } as const] : []),
  ...(exec ? [{ kind: 'exec', command: exec.command } as const] : []),
];

const vanilla: Plugin = ({ init = [], tags, attachments = [], health, drain }) => ({
  prepare: (member) => ({
    init: [...member.init, ...init],
    labels: { ...member.labels, ...tags },
    attachments: [...member.attachments, ...attachments],
  }),
  checks: checksOf(health),
  drains: drain ? [{ command: drain.command, timeoutMs: (drain.timeoutSeconds ?? DEFAULT_DRAIN_SECONDS) * 1000 }] : [],
});

const combo: Plugin = ({ flavors = [] }) => {
  const parts = flavors.map(flavorOf);
  return {
    prepare: (member) => parts.reduce((prepared, part) => part.prepare(prepared), member),
    checks: parts.flatMap(({ checks }) => checks),
    drains: parts.flatMap(({ drains }) => drains),
  };
};

const PLUGINS: Readonly<Record<FlavorSpec['plugin'], Plugin>> = { vanilla, combo };

export const flavorOf = ({ plugin, properties = {} }: FlavorSpec = { plugin: 'vanilla' }): Flavor =>
  PLUGINS[plugin](properties);
