import type { Change, Cluster, ClusterEvent, Command, Host } from '#libs/domain';
import type { Guest } from '../host/guest';
import type { HookObservation } from '../host/hooks';
import type { Machine, MachineObservation } from '../host/machine';

/** What the referee sees: all that happens anywhere, as nothing in a real cluster can. */
export type Observation = Readonly<
  | { kind: 'fault'; what: string }
  | { kind: 'logged'; event: ClusterEvent }
  | { kind: 'acknowledged'; key: string }
  | { kind: 'folded'; replica: Cluster; changes: readonly Change[] }
  /** A manager has decided a batch of these. */
  | { kind: 'decided'; commands: readonly Command['type'][] }
  | { kind: 'failed-check'; guest: Guest }
  | { kind: 'drained'; guest: Guest }
  /** A monitor has made up its mind to write a mark. */
  | { kind: 'condemned'; host: Host }
  | { kind: 'marked'; host: Host }
  /** By the power-off command. */
  | { kind: 'switched-off'; machine: Machine; epoch: number }
  /** Snapshots or data have left a store. */
  | { kind: 'pruned' }
  | MachineObservation
  | HookObservation
>;
