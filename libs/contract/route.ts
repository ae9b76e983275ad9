import type { Role } from '#libs/domain';
import type * as shapes from './shapes/all';

export type ShapeName = keyof typeof shapes;
export type Shape<Name> = Name extends ShapeName ? InstanceType<(typeof shapes)[Name]> : never;

export type Route = Readonly<{
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** `:ref` stands for an id or a name, and `:name` for the name of a part of that. */
  path: string;
  summary: string;
  query?: ShapeName;
  body?: ShapeName | 'bytes';
  /** A list means any one of them. */
  response: ShapeName | readonly ShapeName[] | 'text' | 'bytes';
  status?: 201;
  access: keyof typeof AUDIENCES;
}>;

export type CallerRole = Role | 'host';

/** Admins may call every route. `anyone` needs no token. */
const AUDIENCES = {
  admins: ['admin'],
  hosts: ['admin', 'host'],
  members: ['admin', 'member'],
  viewers: ['admin', 'member', 'viewer'],
  accountants: ['admin', 'accountant'],
  users: ['admin', 'member', 'viewer', 'accountant'],
  anyone: ['admin', 'member', 'viewer', 'accountant', 'host'],
} as const satisfies Record<string, readonly CallerRole[]>;

export const rolesOf = ({ access }: Route): readonly CallerRole[] => AUDIENCES[access];

type Contents = Pick<Route, 'query' | 'body' | 'response' | 'status'>;

/** The row keeps the names of its shapes as types, so a handler and a client are both checked against it. */
type Declare = <const Given extends Contents>(
  path: string,
  summary: string,
  contents: Given & Record<Exclude<keyof Given, keyof Contents>, never>,
) => Omit<Route, keyof Contents> & Given;

function routesFor(access: Route['access']): Readonly<Record<Lowercase<Route['method']>, Declare>> {
  const by =
    (method: Route['method']): Declare =>
    (path, summary, contents) => ({ method, path, summary, access, ...contents });
  return { get: by('GET'), post: by('POST'), put: by('PUT'), patch: by('PATCH'), delete: by('DELETE') };
}

// A row of the route table starts with who may call it, as in `members.post(PATH, SUMMARY, { ... })`.
export const admins = routesFor('admins');
export const hosts = routesFor('hosts');
export const members = routesFor('members');
export const viewers = routesFor('viewers');
export const accountants = routesFor('accountants');
export const users = routesFor('users');
export const anyone = routesFor('anyone');

export type QueryOf<R extends Route> = R extends { query: infer Name } ? Shape<Name> : undefined;
export type BodyOf<R extends Route> = R extends { body: infer Name } ? Shape<Name> : undefined;
export type ResponseOf<R extends Route> = R['response'] extends readonly (infer Name)[]
  ? Shape<Name>
  : R['response'] extends 'text'
    ? string
    : Shape<R['response']>;

/** RFC 7396. With it, a `PATCH` keeps the entries of an object that it does not name. */
export const MERGE_PATCH_TYPE = 'application/merge-patch+json';

export const HEADERS = {
  etag: 'etag',
  ifMatch: 'if-match',
  position: 'drover-position',
  minPosition: 'drover-min-position',
  idempotencyKey: 'idempotency-key',
  final: 'drover-final',
  fileMode: 'drover-file-mode',
  fileSize: 'drover-file-size',
} as const;
