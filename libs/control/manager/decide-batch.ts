import {
  checkPrecondition,
  type Cluster,
  type ClusterEvent,
  commandNoted,
  type Context,
  decide,
  type Decision,
  findUnstorable,
  record,
  refuse,
} from '#libs/domain';
import type { Reply, Submission } from '../messages';

/** How an earlier command with some key ended. */
export type PastAnswer = Readonly<{ hash: string; position: number; subjects: readonly string[] }>;

/** All that a batch needs from outside the cluster's state. */
export type BatchInputs = Omit<Context, 'actor'> & Readonly<{ pastAnswers: ReadonlyMap<string, PastAnswer> }>;

export type DecidedBatch = Readonly<{ events: readonly ClusterEvent[]; replies: readonly Reply[] }>;

/**
 * Decides each submission in turn, against the state that those before it left. `cluster` runs ahead of the log from
 * then on: the replies are true only once the events are committed, and if they are not, it must be thrown away.
 */
export function decideBatch(cluster: Cluster, submissions: readonly Submission[], inputs: BatchInputs): DecidedBatch {
  const { now, newId, pastRuns } = inputs;
  const answers = new Map(inputs.pastAnswers);
  const commands: ClusterEvent[][] = [];

  const replies = submissions.map((submission): Reply => {
    const { command, actor, retry } = submission;
    const past = retry && answers.get(retry.key);
    if (past && past.hash === retry.hash) {
      return { outcome: 'done', position: past.position, subjects: past.subjects, repeated: true };
    }
    const decision = past ? KEY_REUSED : decideSafely(cluster, submission, { now, actor, newId, pastRuns });
    if (decision instanceof Error) return { outcome: 'crashed', detail: decision.stack ?? decision.message };
    if (!decision.ok) return { outcome: 'refused', position: cluster.position, refusal: decision.refusal };

    const { subjects } = decision;
    const facts = retry && decision.facts.length === 0 ? [commandNoted(newId())] : decision.facts;
    commands.push(
      record(cluster, facts, { command: command.type, actor, now, receipt: retry && { ...retry, subjects } }),
    );
    if (retry) answers.set(retry.key, { hash: retry.hash, position: cluster.position, subjects });
    return { outcome: 'done', position: cluster.position, subjects };
  });
  return { events: commands.flat(), replies };
}

const KEY_REUSED = refuse('conflict', 'it was already used with another request', 'Idempotency-Key');

/** Deciders change nothing, so one that throws, or one odd string, costs the rest of the batch nothing. */
function decideSafely(
  cluster: Cluster,
  { command, actor, retry, precondition }: Submission,
  context: Context,
): Decision | Error {
  try {
    const odd = findUnstorable(command) ?? findUnstorable({ actor, 'Idempotency-Key': retry?.key });
    if (odd) return refuse('invalid', 'must be valid Unicode, with no NUL character', odd.join('.'));
    const decision = decide(cluster, command, context);
    return (decision.ok && precondition && checkPrecondition(cluster, precondition)) || decision;
  } catch (error) {
    return error instanceof Error ? error : new Error(String(error));
  }
}
