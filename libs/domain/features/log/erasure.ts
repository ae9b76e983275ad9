// Which secrets in the log nothing needs any more. Erasing them never changes what a live entity folds to, now or later.
import type { Change, Cluster } from '../../cluster/cluster';
import { type ClusterEvent, type Entities, hasEnded, isEventOf, type Kind } from '../../cluster/events';
import type { Revision } from '../../entities/group/revision';
import { withoutSecrets } from '../../entities/group/spec';

/** A retry is answered as of its first try for this long, so settings that were replaced are kept as long. */
export const KEY_LIFE_MS = 24 * 3600 * 1000;

/** What may go from the `private` of a stream's events, up to a position. */
export type Erasure = Readonly<{
  stream: string;
  upTo: number;
  dueAt: number;
  /** The one field that goes. Without it, all do. */
  field?: string;
  /** Only from the events about this unit. */
  unit?: string;
  /** Only from the event that added this revision, which stays as it is here. */
  revision?: Revision;
}>;

/** What remains is enough to show a group as it was. */
function redacted({ blueprint, care, ...revision }: Revision): Revision {
  const checks = care?.checks.map((check) => (check.kind === 'exec' ? { ...check, command: [] } : check)) ?? [];
  const drains = care?.drains.map((drain) => ({ ...drain, command: [] })) ?? [];
  const healthPolicy = care && { ...care, checks, drains };
  return { ...revision, blueprint: withoutSecrets(blueprint), userData: null, care: healthPolicy };
}

const hasSecrets = (entity: Entities[Kind]): boolean => 'secrets' in entity && Object.keys(entity.secrets).length > 0;

const NONE: readonly Erasure[] = [];

/** The secrets that an event has made needless. */
export function erasuresAfter(event: ClusterEvent, { kind, before, after }: Change): readonly Erasure[] {
  // An import of 0.1.0 is read without its user data, so no later event would show that there is some.
  if (event.type === 'instance.created' && event.data.state === 'stopped' && !event.private)
    return [{ stream: event.stream, upTo: event.position, dueAt: 0, field: 'userData' }];
  if (!before || !hasSecrets(before)) return NONE;
  const now = { stream: event.stream, upTo: event.position, dueAt: 0 };
  const replaced = { ...now, upTo: event.position - 1, dueAt: event.at + KEY_LIFE_MS, field: 'settings' };
  if (kind === 'group') {
    const dropped = before.secrets.revisions.filter(({ number }) => after.removed || !after.history.includes(number));
    return dropped.map((revision) => ({ ...now, revision: redacted(revision) }));
  }
  if (hasEnded(after) || (kind === 'job' && after.state !== 'running')) return [now];
  if (kind === 'instance' && before.secrets.userData !== after.secrets.userData)
    return [{ ...now, upTo: event.position - 1, field: 'userData' }];
  if (kind === 'instance')
    return before.secrets.migrationKey && !after.secrets.migrationKey ? [{ ...now, field: 'migrationKey' }] : NONE;
  if (event.type === 'service.configured') return [replaced];
  if (kind === 'store') return event.private ? [{ ...now, upTo: event.position - 1, field: 'login' }] : NONE;
  if (kind !== 'relation' || !isEventOf('relation', event)) return NONE;
  const { unit, status } = event.data;
  const isReplaced = unit !== undefined && !!event.private && Object.hasOwn(before.secrets.settings, unit);
  return [
    ...(isReplaced ? [{ ...replaced, unit }] : []),
    ...(status.forgotten ?? []).map((each) => ({ ...now, field: 'settings', unit: each })),
  ];
}

/** An event as a copy of the log should have it, even if its entity has only just ended. */
export function withoutEndedSecrets(event: ClusterEvent, cluster: Cluster): ClusterEvent {
  if (!event.private || cluster.versionOf(event.stream) > 0) return event;
  return isEventOf('group', event)
    ? { ...event, private: { revision: redacted(event.private.revision) } }
    : { ...event, private: undefined };
}
