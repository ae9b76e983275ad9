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
  /** Who may call it besides admins. `anyone` needs no token. */
  access?: 'anyone' | keyof typeof AUDIENCES;
}>;

export type CallerRole = Role | 'host';

const AUDIENCES = {
  hosts: ['host'],
  members: ['member'],
  viewers: ['member', 'viewer'],
  accountants: ['accountant'],
  users: ['member', 'viewer', 'accountant'],
} as const satisfies Record<string, readonly CallerRole[]>;

export function rolesOf({ access }: Route): readonly CallerRole[] {
  if (access === undefined) return ['admin'];
  return ['admin', ...(access === 'anyone' ? [...AUDIENCES.users, ...AUDIENCES.hosts] : AUDIENCES[access])];
}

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
} as const;
