import type { Stamp } from '../basics/entity';
import { isRefused, type Refused } from '../basics/refusal';
import type { Cluster } from './cluster';
import type { ClusterFact } from './events';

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
export function dryRunContext(actor: string, now: number): Context {
  let count = 0;
  return { now, actor, newId: () => (++count).toString(16).padStart(20, '0'), pastRuns: new Map() };
}
