import type { Route, Shape, ShapeName } from '#libs/contract';

type QueryValue = string | number | boolean;
type Query = Readonly<Record<string, QueryValue | readonly QueryValue[] | undefined>>;

type QueryName = ShapeName & `${string}Query`;
type Unscoped = { [Name in QueryName]: 'project' extends keyof Shape<Name> ? never : Name }[QueryName];

/** The queries that have no `?project`. The compiler keeps this list whole. */
const UNSCOPED: Readonly<Record<Unscoped, true>> = {
  PageQuery: true,
  AtPageQuery: true,
  TokenListQuery: true,
  ForceQuery: true,
  PoolQuery: true,
  PoolListQuery: true,
};

/** `ref` and `name` fill the path's `:ref` and `:name`. */
export type Target = Readonly<{ ref?: string; name?: string; query?: object }>;

/** The path and query string of a request. */
export function targetOf(route: Route, { query = {}, ...parameters }: Target, project?: string): string {
  const path = route.path.replace(/:(?:ref|name)\b/g, (parameter) => {
    const value = parameter === ':ref' ? parameters.ref : parameters.name;
    if (!value) throw new TypeError(`${route.method} ${route.path} needs a value for ${parameter}`);
    return encodeURIComponent(value);
  });
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query as Query)) {
    for (const item of [value ?? []].flat()) search.append(name, String(item));
  }
  const scoped = route.query !== undefined && !(route.query in UNSCOPED);
  if (scoped && project !== undefined && !search.has('project')) search.set('project', project);
  return search.size > 0 ? `${path}?${search.toString()}` : path;
}
