import type { Cluster } from './cluster';
import type { Stamp } from './entity';
import type { ClusterFact } from './events';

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
}>;

export type Refused = Readonly<{ ok: false; refusal: Refusal }>;

/** `subjects` are the streams of the entities that the answer shows. */
export type Decision = Readonly<{ ok: true; facts: readonly ClusterFact[]; subjects: readonly string[] }> | Refused;

export type Context = Readonly<{
  now: number;
  actor: string;
  newId: () => string;
  /** The runs that the log has for an instance, even a destroyed one. It is looked up for `AdoptRun` alone. */
  pastRuns: ReadonlyMap<string, ReadonlySet<string>>;
}>;

export const accept = (facts: readonly ClusterFact[], subjects: readonly string[] = []): Decision => ({
  ok: true,
  facts,
  subjects,
});

export const refuse = (code: Refusal['code'], detail: string, field?: string): Refused => ({
  ok: false,
  refusal: field === undefined ? { code, detail } : { code, detail: `${field}: ${detail}`, field },
});

export const isRefused = (result: object): result is Refused => 'refusal' in result;

/** Insists on exactly one match for what the caller named. */
export function theOne<T extends Stamp>(matches: readonly T[], kind: string, ref: string, field?: string): T | Refused {
  const [match] = matches;
  if (!match) return refuse('not-found', `there is no ${kind} "${ref}"`, field);
  if (matches.length === 1) return match;
  const ids = matches.slice(0, 5).map(({ id }) => id);
  return refuse(
    'conflict',
    `${matches.length} ${kind}s are named "${ref}"; use an id, such as ${ids.join(', ')}`,
    field,
  );
}

export type Decider<Command> = (cluster: Cluster, command: Command, context: Context) => Decision;

/** What a command means for the one entity that it names. */
export type EntityRule<Entity, Command> = (
  entity: Entity,
  command: Command,
  cluster: Cluster,
  context: Context,
) => ClusterFact[] | Refused;

/** Makes a decider of a rule about one entity, which it finds and answers with. */
export const deciderOf =
  <Entity extends Stamp, Command>(
    find: (cluster: Cluster, command: Command) => Entity | Refused,
    streamOf: (entity: Entity) => string,
    rule: EntityRule<Entity, Command>,
  ): Decider<Command> =>
  (cluster, command, context) => {
    const entity = find(cluster, command);
    if (isRefused(entity)) return entity;
    const facts = rule(entity, command, cluster, context);
    return isRefused(facts) ? facts : accept(facts, [streamOf(entity)]);
  };

/** For a command that is only tried, to see what it would do. The last ten digits of an id make a MAC. */
export function rehearsal(actor: string, now: number): Context {
  let count = 0;
  return { now, actor, newId: () => (++count).toString(16).padStart(20, '0'), pastRuns: new Map() };
}
