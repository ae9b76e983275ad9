// What was deleted, for as long as it can be brought back. Its volumes say that they are in it.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { Registry } from '../../basics/registry';
import type { Hardware } from '../../values/hardware';
import type { Identity } from '../../values/identity';
import type { InstanceSpec } from '../../values/instance-spec';
import type { Snapshot } from '../../values/snapshot';

/** A destroyed instance, a volume by itself, or the disks of an instance as a revert or a restore in place found them. */
export const TRASH_KINDS = ['instance', 'volume', 'revert', 'restore'] as const;

export const PURGE_CAUSES = ['asked', 'expired', 'pool-full', 'in-use'] as const;

type Summary = Readonly<{ kind: (typeof TRASH_KINDS)[number]; name: string; project: string }>;

/** All that it takes to make the instance again. */
export type TrashedInstance = Readonly<{
  spec: InstanceSpec;
  identity: Identity;
  hardware: Hardware | null;
  defaultCpu: string | null;
  snapshots: readonly Snapshot[];
}>;

/** `generation` is that of the log when it went in. */
type Status = Readonly<{ generation: number; instance: TrashedInstance | null }>;

type Secrets = Readonly<{ userData?: string }>;

export type TrashEntry = Stamp & Summary & Status & Readonly<{ secrets: Secrets; removed: boolean }>;

export type TrashFact =
  | Fact<'trash.added', Summary & Readonly<{ status: Status }>, Secrets>
  | Fact<'trash.restored', Summary>
  | Fact<'trash.purged', Summary & Readonly<{ cause: (typeof PURGE_CAUSES)[number]; pool?: string }>>;

export const trashStream = (id: string): string => streamOf('trash', id);

export const trashSummaryOf = ({ kind, name, project }: Summary): Summary => ({ kind, name, project });

function evolveTrash(entry: TrashEntry | undefined, event: TrashFact & Logged): TrashEntry {
  if (event.type === 'trash.added') {
    const own = { secrets: event.private ?? {}, removed: false };
    return { ...firstStamp(event), ...trashSummaryOf(event.data), ...event.data.status, ...own };
  }
  assert(entry, `${event.stream}: ${event.type} came before trash.added`);
  return { ...entry, ...nextStamp(event), removed: true };
}

export const TRASH_KIND: EntityKind<TrashEntry, TrashFact> = {
  events: {
    'trash.added': 'Something was deleted, and can be restored',
    'trash.restored': 'It was restored',
    'trash.purged': 'Its data is deleted for good',
  },
  evolve: evolveTrash,
  newRegistry: () => new Registry((entry) => entry),
};
