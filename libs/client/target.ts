import type { Route, Shape, ShapeName } from '#libs/contract';

type QueryValue = string | number | boolean;
type Query = Readonly<Record<string, QueryValue | readonly QueryValue[] | undefined>>;

type ProjectScoped = {
  [Name in ShapeName & `${string}Query`]: 'project' extends keyof Shape<Name> ? Name : never;
}[ShapeName & `${string}Query`];

/** Other routes refuse `?project`. The compiler keeps this list whole. */
const PROJECT_SCOPED: Readonly<Record<ProjectScoped, true>> = {
  ProjectQuery: true,
  ProjectPageQuery: true,
  ProjectListQuery: true,
  ExplainQuery: true,
  AtQuery: true,
  DiffQuery: true,
  InstanceQuery: true,
  InstanceListQuery: true,
  InventoryQuery: true,
  ProjectAtPageQuery: true,
  EventsQuery: true,
  ImageListQuery: true,
  UploadQuery: true,
  ImportQuery: true,
  RemovalQuery: true,
  CommitQuery: true,
  GroupQuery: true,
  GroupListQuery: true,
  DestroyGroupQuery: true,
  UsageQuery: true,
  UsageSeriesQuery: true,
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
  const scoped = route.query !== undefined && route.query in PROJECT_SCOPED;
  if (scoped && project !== undefined && !search.has('project')) search.set('project', project);
  return search.size > 0 ? `${path}?${search.toString()}` : path;
}
