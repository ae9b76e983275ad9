import assert from 'node:assert';
import { streamOf } from '../../basics/entity';
import { isRefused, notFound, refuse, type Refused } from '../../basics/refusal';
import { accept, acceptOne, type Cluster, type Context, type Decision } from '../../cluster';
import type { Charm, CharmContent } from '../../entities/charm/charm';
import { formatCharmUrl, parseCharmUrl } from '../../entities/charm/url';

export type CharmRef = Readonly<{ project: string; charm: string }>;

/** `revision` is what the charm's own file of that name says. */
export type StoreCharm = Readonly<{ project: string; content: CharmContent; revision?: number }>;

/** The series of a charm that names none. */
const ANY_SERIES = 'any';

/** By URL, or by name with or without a revision. With none, it is the newest. */
export function findCharm(cluster: Cluster, { project, charm: ref }: CharmRef, field?: string): Charm | Refused {
  const url = parseCharmUrl(ref, ANY_SERIES);
  if (!url) return refuse('invalid', `"${ref}" is no charm's name, nor a URL such as local:series/name-1`, field);
  if (ref.startsWith('cs:')) return refuse('not-found', 'drover has no charm store; upload the charm', field);
  const charm = cluster.charms
    .named(url.name, project)
    .findLast(
      ({ revision, series }) =>
        (url.revision ?? revision) === revision &&
        (url.series === ANY_SERIES || series.length === 0 || series.includes(url.series)),
    );
  return charm ?? notFound('charm', ref, field);
}

/** A charm that is in use cannot be deleted. */
export function charmOf({ charms }: Cluster, user: Readonly<{ name: string; charm: string }>): Charm {
  const charm = charms.get(user.charm);
  assert(charm, `the charm of ${user.name} is gone`);
  return charm;
}

export function storeCharm(cluster: Cluster, command: StoreCharm, { newId }: Context): Decision {
  const { project, content, revision: own = 0 } = command;
  const { name, series, digest } = content;
  const newest = cluster.charms.named(name, project).at(-1);
  if (newest?.digest === digest) return accept([], [streamOf('charm', newest.id)]);
  const revision = Math.max(own, (newest?.revision ?? -1) + 1);
  const url = formatCharmUrl({ schema: 'local', user: null, series: series[0] ?? ANY_SERIES, name, revision });
  const data = { ...content, project, revision, url };
  return acceptOne({ type: 'charm.stored', stream: streamOf('charm', newId()), data });
}

export function deleteCharm(cluster: Cluster, command: CharmRef): Decision {
  const charm = findCharm(cluster, command);
  if (isRefused(charm)) return charm;
  const { id, name, project, url } = charm;
  const user = [...cluster.services.values(), ...cluster.units.values()].find((each) => each.charm === id);
  if (user) return refuse('in-use', `${url} is in use by ${user.name}`);
  return acceptOne({ type: 'charm.deleted', stream: streamOf('charm', id), data: { name, project, url } });
}
