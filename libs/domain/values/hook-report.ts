// What a host says of a hook that has ended.

export const MAX_HOOK_OUTPUT_BYTES = 256 * 1024;

/** How many of its hooks that printed something or failed a unit remembers. */
export const RECORDS_KEPT = 100;

export const WORKLOAD_STATES = ['maintenance', 'blocked', 'waiting', 'active'] as const;

export type Workload = Readonly<{ state: (typeof WORKLOAD_STATES)[number]; message: string }>;

export type PortRange = Readonly<{ from: number; to: number; protocol: 'tcp' | 'udp' }>;

export const formatPorts = ({ from, to, protocol }: PortRange): string =>
  `${from}${to === from ? '' : `-${to}`}/${protocol}`;

/** What its tools have set. `relation` is the number that hooks know, and an empty `value` deletes the key. */
export type HookEffects = Readonly<{
  settings?: readonly Readonly<{ relation: number; key: string; value: string }>[];
  /** All that are open now. */
  ports?: readonly PortRange[];
  workload?: Workload;
  applicationVersion?: string;
}>;

/** The hooks of a series that succeeded before the one that a report is about. They changed no setting and no port. */
export type EarlierHooks = Pick<HookEffects, 'workload' | 'applicationVersion'> &
  Readonly<{ count: number; outputs: readonly Readonly<{ index: number; output: string }>[] }>;

/** `error` is null if it exited 0 or is absent from the charm. It is public, so it quotes nothing. `output` is a blob. */
export type HookReport = Readonly<{
  hook: string;
  error: string | null;
  output: string | null;
  effects?: HookEffects;
  earlier?: EarlierHooks;
}>;
