// Which project is shown, and as of when. Both are in the URL, and every link carries them on.
import { useSearchParams } from 'react-router';
import { useSession } from '../session/session';

/** How a request names one instance, group, service or host. */
export type Address = Readonly<{ ref: string; query: Readonly<{ project?: string; at?: string }> }>;

type Params = Readonly<Record<string, string | undefined>>;

export type Scope = Readonly<{
  /** With none, it is all of them. */
  project: string | undefined;
  /** A position in the log, or a time. With none, it is the present. */
  at: string | undefined;
  linkTo: (path: string, params?: Params) => string;
}>;

export const pathOf = (section: string, ...parts: readonly string[]): string =>
  ['', section, ...parts.map(encodeURIComponent)].join('/');

export const addressOf = ({ id, project }: Readonly<{ id: string; project: string | null }>): Address => ({
  ref: id,
  query: { project: project ?? undefined },
});

function changed(search: string, params: Params): URLSearchParams {
  const result = new URLSearchParams(search);
  for (const [name, value] of Object.entries(params)) {
    if (value) result.set(name, value);
    else result.delete(name);
  }
  return result;
}

/** Reads and changes the URL's query, in which a view keeps its filters. */
export function useSearch(): readonly [get: (name: string) => string | undefined, set: (params: Params) => void] {
  const [search, setSearch] = useSearchParams();
  return [
    (name) => search.get(name) || undefined,
    (params) => setSearch(changed(location.search, params), { replace: true }),
  ];
}

export function useScope(): Scope {
  const { role, project: own } = useSession().caller;
  const [get] = useSearch();
  const chosen = role === 'admin' || own === null ? get('project') : undefined;
  const at = role === 'accountant' ? undefined : get('at');
  const linkTo = (path: string, params?: Params): string => {
    const search = changed('', { project: chosen, at, ...params }).toString();
    return search === '' ? path : `${path}?${search}`;
  };
  return { project: chosen ?? own ?? undefined, at, linkTo };
}
