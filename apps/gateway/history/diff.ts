import type { DifferenceView, FieldChangeView, HostView, InstanceView, PageQuery } from '#libs/contract';
import { type Instance, isSame, type Registry, type Stamp } from '#libs/domain';
import { forEachYielding } from '#libs/runtime';
import { DEFAULT_LIMIT, type Page, pageOf } from '../http/paging';
import type { ClusterAsOf } from '../shared/timeline';

type View = InstanceView | HostView;

/** Its views are made only when they are asked for, since a page needs few of them. */
export type Candidate = Readonly<{ serial: number; compare: () => DifferenceView | null }>;

/** All that is told of one that came or went. */
const SUMMARY_FIELDS = ['state', 'host', 'cores', 'memoryMiB'];

function fieldChanges(before: View | undefined, after: View | undefined): FieldChangeView[] {
  const was = new Map<string, unknown>(Object.entries(before ?? {}));
  const is = new Map<string, unknown>(Object.entries(after ?? {}));
  return (before && after ? [...is.keys()] : SUMMARY_FIELDS)
    .map((field) => ({ field, from: was.get(field) ?? null, to: is.get(field) ?? null }))
    .filter(({ from, to }) => !isSame(from, to));
}

function differenceOf(kind: DifferenceView['kind'], before?: View, after?: View): DifferenceView | null {
  const [either, fields] = [after ?? before, fieldChanges(before, after)];
  if (!either || fields.length === 0) return null;
  const project = 'project' in either ? either.project : null;
  const change = !before ? 'came' : after ? 'changed' : 'went';
  return { kind, id: either.id, name: either.name, project, change, fields };
}

function pairsOf<T extends Stamp>(
  before: Registry<T>,
  after: Registry<T>,
): (readonly [T, T | undefined, T | undefined])[] {
  const went = [...before.values()].filter(({ id }) => !after.get(id));
  return [...went, ...after.values()].map((each) => [each, before.get(each.id), after.get(each.id)]);
}

/** In order of creation. An instance differs only if it has an event between the two, but a host also by its guests. */
export function candidatesOf(
  from: ClusterAsOf,
  to: ClusterAsOf,
  isShown: (instance: Instance) => boolean,
  withHosts: boolean,
): Candidate[] {
  const instances = pairsOf(from.cluster.instances, to.cluster.instances)
    .filter(([each, before, after]) => before?.position !== after?.position && isShown(each))
    .map(([{ serial }, before, after]) => ({
      serial,
      compare: () => differenceOf('instance', before && from.views.instance(before), after && to.views.instance(after)),
    }));
  const hosts = (withHosts ? pairsOf(from.cluster.hosts, to.cluster.hosts) : []).map(([{ serial }, before, after]) => ({
    serial,
    compare: () => differenceOf('host', before && from.views.host(before), after && to.views.host(after)),
  }));
  return [...instances, ...hosts].sort((a, b) => a.serial - b.serial);
}

export async function differencesOf(candidates: readonly Candidate[], query: PageQuery): Promise<Page<DifferenceView>> {
  const { after = 0, limit = DEFAULT_LIMIT } = query;
  const found: Readonly<{ serial: number; difference: DifferenceView }>[] = [];
  await forEachYielding(candidates, ({ serial, compare }) => {
    const difference = serial > after && found.length <= limit && compare();
    if (difference) found.push({ serial, difference });
  });
  return pageOf(found, query, ({ difference }) => difference);
}
