import type { Stamp } from './entity';
import { describeReason, type ReasonData } from './reason';

export type Refusal = Readonly<{
  code:
    | 'invalid'
    | 'unauthenticated'
    | 'forbidden'
    | 'not-found'
    | 'name-taken'
    | 'wrong-state'
    | 'no-room'
    | 'quota-exceeded'
    | 'in-use'
    | 'conflict'
    | 'stale'
    | 'too-large';
  /** A sentence for the caller, which names the cause. */
  detail: string;
  /** The field of the request that is at fault. */
  field?: string;
  /** The same as data, where a client can offer a remedy. */
  reason?: ReasonData;
}>;

export type Refused = Readonly<{ ok: false; refusal: Refusal }>;

export const refuse = (code: Refusal['code'], detail: string, field?: string): Refused => ({
  ok: false,
  refusal: field === undefined ? { code, detail } : { code, detail: `${field}: ${detail}`, field },
});

export type RefusedFor = Refused & Readonly<{ refusal: Required<Pick<Refusal, 'reason'>> }>;

export const refuseFor = (code: Refusal['code'], reason: ReasonData, field?: string): RefusedFor => ({
  ok: false,
  refusal: { ...refuse(code, describeReason(reason), field).refusal, reason },
});

export const notFound = (kind: string, ref: string, field?: string): RefusedFor =>
  refuseFor('not-found', { code: 'not-found', kind, ref }, field);

export const isRefused = (result: object): result is Refused => 'refusal' in result;

/** Insists on exactly one match for what the caller named. */
export function theOne<T extends Stamp>(matches: readonly T[], kind: string, ref: string, field?: string): T | Refused {
  const [match] = matches;
  if (!match) return notFound(kind, ref, field);
  if (matches.length === 1) return match;
  const ids = matches.slice(0, 5).map(({ id }) => id);
  return refuse(
    'conflict',
    `${matches.length} ${kind}s are named "${ref}"; use an id, such as ${ids.join(', ')}`,
    field,
  );
}
