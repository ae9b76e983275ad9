import type { Orders, Reply, ShortOrders, Submission } from '#libs/control';
import type { ClusterEvent } from '#libs/domain';

/** The subjects that a process may listen on. */
export interface Listener {
  onCommands?(submissions: readonly Submission[], answer: (replies: readonly Reply[]) => void): void;
  onEvents?(events: readonly ClusterEvent[]): void;
  onHeartbeat?(host: string, heartbeat: unknown): void;
  onOrders?(orders: Orders | ShortOrders): void;
  onReconnect?(): void;
  onProbe?(answer: (heartbeat: unknown) => void): void;
}
