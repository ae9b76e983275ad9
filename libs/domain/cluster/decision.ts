import { type Stamp, streamOf } from '../basics/entity';
import { isRefused, type Refused } from '../basics/refusal';
import type { Cluster } from './cluster';
import type { ClusterFact, Kind } from './events';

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

/** Accepts one fact, and answers with the entity that it is about. */
export const acceptOne = (fact: ClusterFact): Decision => accept([fact], [fact.stream]);

export type Decider<Command> = (cluster: Cluster, command: Command, context: Context) => Decision;

/** What a command means for the one entity that it names. */
export type EntityRule<Entity, Command> = (
  entity: Entity,
  command: Command,
  cluster: Cluster,
  context: Context,
) => ClusterFact[] | Refused;

/** For one kind of entity, makes deciders of rules. Each finds the entity that its command names, and answers with it. */
export const decidersAbout =
  <Entity extends Stamp, Ref>(kind: Kind, find: (cluster: Cluster, ref: Ref) => Entity | Refused) =>
  <Options>(rule: EntityRule<Entity, Options>): Decider<Ref & Options> =>
  (cluster, command, context) => {
    const entity = find(cluster, command);
    if (isRefused(entity)) return entity;
    const facts = rule(entity, command, cluster, context);
    return isRefused(facts) ? facts : accept(facts, [streamOf(kind, entity.id)]);
  };

/** The facts of the first rule that has any. */
export function firstFacts<Input>(rules: readonly ((input: Input) => ClusterFact[])[], input: Input): ClusterFact[] {
  for (const rule of rules) {
    const facts = rule(input);
    if (facts.length > 0) return facts;
  }
  return [];
}

/** For a command that is only tried, to see what it would do. The last ten digits of an id make a MAC. */
export function dryRunContext(actor: string, now: number): Context {
  let count = 0;
  return { now, actor, newId: () => (++count).toString(16).padStart(20, '0'), pastRuns: new Map() };
}
