import type { Orders, Reply, ShortOrders, Submission } from '#libs/control';
import type { ClusterEvent } from '#libs/domain';
import type { Blocks } from '../host/disk-data';

/** A backup's disks at one instant, by name. `changed` is null if the disk lacks the checkpoint that was asked about. */
export type Exported = Readonly<{
  checkpoint: string;
  disks: Readonly<Record<string, Readonly<{ blocks: Blocks; changed: readonly number[] | null }>>>;
}>;

/** What a backup-worker can ask of a host. Each gives null or false if that has no such export or feed just now. */
export interface BackupHost {
  open(job: string, attempt: string, since: Readonly<Record<string, string>>): Exported | null;
  isOpen(job: string, attempt: string): boolean;
  write(job: string, attempt: string, disk: string, blocks: Blocks): boolean;
  feed(run: string, disk: string, blocks: Blocks): boolean;
}

/** The subjects that a process may listen on. */
export interface Listener {
  onCommands?(submissions: readonly Submission[], answer: (replies: readonly Reply[]) => void): void;
  onEvents?(events: readonly ClusterEvent[]): void;
  onHeartbeat?(host: string, heartbeat: unknown): void;
  onOrders?(orders: Orders | ShortOrders): void;
  onReconnect?(): void;
  onPresence?(worker: string): void;
  onBackupCall?(respond: (host: BackupHost) => void): void;
  onProbe?(answer: (heartbeat: unknown) => void): void;
}
