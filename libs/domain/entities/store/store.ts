// Where backups go: a restic repository. Each event holds the whole store, but for its secrets.
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';

/** The one that `drover up` provides. */
export const LOCAL_STORE = 'local';

export type StoreOptions = Readonly<{
  maxMiBPerSecond: number | null;
  /** When the control plane is backed up to it, in `zone`. */
  controlPlaneSchedule: string | null;
  zone: string;
}>;

type Summary = Readonly<{ name: string; url: string; endpoint: string | null; region: string | null }> & StoreOptions;

type Status = Readonly<{
  /** restic's id for it, once it is known to exist. From then on it is never made anew. */
  repository: string | null;
  /** An admin has given its key, or has fetched it. */
  isKeyKnown: boolean;
  /** Its folder is on a file system that holds guests' disks. */
  isBesideGuests: boolean;
  /** What the control plane's schedule counts from, once it exists. */
  scheduledAt: number | null;
  /** They wait to be repaired. */
  damagedPacks: readonly string[];
  /** When a check last read all its data, and found it sound. */
  verifiedAt: number | null;
  /** Why the latest `check`, `copy to NAME` and so on failed, for as long as none has succeeded since. */
  faults: Readonly<Record<string, string>>;
}>;

export const copyTo = (store: string): string => `copy to ${store}`;

export type S3Login = Readonly<{ accessKeyId: string; secretAccessKey: string }>;

/** `key` is the repository's password. */
export type StoreSecrets = Readonly<{ key?: string; login?: S3Login }>;

export type StoreDraft = Readonly<{ id: string }> & Summary & Status;
export type Store = Stamp & StoreDraft & Readonly<{ secrets: StoreSecrets; removed: boolean }>;

const STORE_EVENTS = {
  'store.created': 'A store for backups was defined',
  'store.changed': 'Its options or its login changed, or what is known of it',
  'store.key-fetched': 'An admin was given its key',
  'store.damaged': 'Damaged data was found in it',
  'store.repaired': 'The damaged data was taken out of it',
  'store.deleted': 'It was forgotten. Its repository is left as it is',
} as const;

export type StoreFact = Fact<keyof typeof STORE_EVENTS, Summary & Readonly<{ status: Status }>, StoreSecrets>;

export function storeFact(type: StoreFact['type'], store: StoreDraft, changes: Partial<StoreDraft> = {}): StoreFact {
  const after = { ...store, ...changes };
  const { name, url, endpoint, region, maxMiBPerSecond, controlPlaneSchedule, zone } = after;
  const { repository, isKeyKnown, isBesideGuests, scheduledAt, damagedPacks, verifiedAt, faults } = after;
  const status = { repository, isKeyKnown, isBesideGuests, scheduledAt, damagedPacks, verifiedAt, faults };
  const data = { name, url, endpoint, region, maxMiBPerSecond, controlPlaneSchedule, zone, status };
  return { type, stream: streamOf('store', store.id), data };
}

function evolveStore(store: Store | undefined, event: StoreFact & Logged): Store {
  const { status, ...summary } = event.data;
  const own = { secrets: { ...store?.secrets, ...event.private }, removed: event.type === 'store.deleted' };
  return { ...(store ?? firstStamp(event)), ...nextStamp(event), ...summary, ...status, ...own };
}

export const STORE_KIND: EntityKind<Store, StoreFact> = {
  events: STORE_EVENTS,
  evolve: evolveStore,
  newRegistry: () => new Registry((store) => store),
};
