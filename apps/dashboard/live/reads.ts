// How views read the cluster. Whatever is read through here stays up to date, unless it is of the past.
import { keepPreviousData, useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { BrowserClient, CallOptions, ItemOf, ListRoute } from '#libs/client/browser';
import {
  type HostView,
  type InventoryRow,
  LARGEST_PAGE,
  type MomentView,
  type QueryOf,
  type ResponseOf,
  type Route,
  routes,
} from '#libs/contract';
import { useMay, useSession } from '../session/session';
import { useScope } from '../shell/scope';
import { askInventory } from './inventory';
import type { QueryKind } from './live';

export type Read<T> = UseQueryResult<T>;

type Options = Readonly<{
  at?: string;
  /** Ask this often, and not after each event. */
  everyMs?: number;
  /** What is read keeps its own unchanged parts, and need not be compared with the last. */
  isShared?: boolean;
}>;

export function useRead<T>(
  key: readonly unknown[],
  read: (client: BrowserClient, signal: AbortSignal) => Promise<T>,
  { at, everyMs, isShared = false }: Options = {},
): Read<T> {
  const { client } = useSession();
  const kind: QueryKind = at !== undefined ? 'past' : everyMs === undefined ? 'present' : 'timed';
  return useQuery({
    queryKey: [kind, at, ...key],
    queryFn: ({ signal }) => read(client, signal),
    placeholderData: keepPreviousData,
    refetchInterval: everyMs,
    structuralSharing: !isShared,
  });
}

const atIn = (query: unknown): string | undefined =>
  typeof query === 'object' && query !== null && 'at' in query && typeof query.at === 'string' ? query.at : undefined;

export const useCall = <R extends Route>(
  route: R,
  options: CallOptions<R> = {},
  everyMs?: number,
): Read<ResponseOf<R>> =>
  useRead([route.path, options], (client, signal) => client.call(route, { ...options, signal }), {
    at: atIn(options.query),
    everyMs,
  });

export async function everyItem<R extends ListRoute>(
  client: BrowserClient,
  route: R,
  { query, ...options }: Pick<CallOptions<R>, 'query' | 'ref' | 'signal'> = {},
): Promise<ItemOf<R>[]> {
  const items: ItemOf<R>[] = [];
  for await (const item of client.all(route, Object.assign({ limit: LARGEST_PAGE }, query), options)) items.push(item);
  return items;
}

export const useList = <R extends ListRoute>(route: R, query?: QueryOf<R>, ref?: string): Read<ItemOf<R>[]> =>
  useRead([route.path, 'all', ref, query], (client, signal) => everyItem(client, route, { query, ref, signal }), {
    at: atIn(query),
  });

type ListScope = Readonly<{ project?: string; allProjects?: boolean; at?: string }>;

/** Reads lists of the chosen project, or of all if none is chosen. */
export function useInScope<T>(
  name: string,
  read: (client: BrowserClient, query: ListScope, signal: AbortSignal) => Promise<T>,
): Read<T> {
  const { project, at } = useScope();
  const query = project === undefined ? { allProjects: true, at } : { project, at };
  return useRead([name, project], (client, signal) => read(client, query, signal), { at });
}

export function useInventory(): Read<readonly InventoryRow[]> {
  const { live } = useSession();
  const { project, at } = useScope();
  const read = async (client: BrowserClient, signal: AbortSignal): Promise<readonly InventoryRow[]> =>
    at === undefined ? live.inventory.read(project) : (await askInventory(client, { project, at }, signal)).instances;
  return useRead(['inventory', project], read, { at, isShared: true });
}

/** None, for a role that may not see them. */
export function useHosts(): Read<readonly HostView[]> {
  const maySee = useMay()(routes.listHosts);
  const { at } = useScope();
  const read = async (client: BrowserClient, signal: AbortSignal): Promise<HostView[]> =>
    maySee ? everyItem(client, routes.listHosts, { query: { at }, signal }) : [];
  return useRead(['hosts'], read, { at });
}

/** Null in the present. */
export async function findMoment(client: BrowserClient, at?: string, signal?: AbortSignal): Promise<MomentView | null> {
  if (at === undefined) return null;
  return (await client.call(routes.listInstances, { query: { at, limit: 1 }, signal })).at ?? null;
}

export function useMoment(): Read<MomentView | null> {
  const { at } = useScope();
  return useRead(['moment'], (client, signal) => findMoment(client, at, signal), { at });
}
