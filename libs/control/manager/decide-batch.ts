import {
  checkPrecondition,
  type Cluster,
  type ClusterEvent,
  commandNoted,
  type Context,
  decide,
  type Decision,
  findUnstorable,
  recording,
  refuse,
} from '#libs/domain';
import type { Reply, Submission } from '../messages';

/** How an earlier command with some key ended. */
export type PastAnswer = Readonly<{ hash: string; position: number; subjects: readonly string[] }>;

/** All that a batch needs from outside the cluster's state. */
export type BatchInputs = Omit<Context, 'actor'> & Readonly<{ pastAnswers: ReadonlyMap<string, PastAnswer> }>;

export type DecidedBatch = Readonly<{ events: readonly ClusterEvent[]; replies: readonly Reply[] }>;

/**
 * Decides each submission in turn, against the state that those before it left, and gives each event as it is made. A
 * caller can rest between them. `cluster` runs ahead of the log from then on: the replies, which are added to `replies`,
 * are true only once the events are committed, and if they are not, it must be thrown away.
 */
export function* decideInSteps(
  cluster: Cluster,
  submissions: readonly Submission[],
  inputs: BatchInputs,
  replies: Reply[],
): Generator<ClusterEvent> {
  const { now, newId, pastRuns } = inputs;
  const answers = new Map(inputs.pastAnswers);
  for (const submission of submissions) {
    const { command, actor, retry } = submission;
    const past = retry && answers.get(retry.key);
    if (past && past.hash === retry.hash) {
      replies.push({ outcome: 'done', position: past.position, subjects: past.subjects, repeated: true });
      continue;
    }
    const decision = past ? KEY_REUSED : decideSafely(cluster, submission, { now, actor, newId, pastRuns });
    if (decision instanceof Error) replies.push({ outcome: 'crashed', detail: decision.stack ?? decision.message });
    else if (!decision.ok) replies.push({ outcome: 'refused', position: cluster.position, refusal: decision.refusal });
    else {
      const { subjects } = decision;
      const facts = retry && decision.facts.length === 0 ? [commandNoted(newId())] : decision.facts;
      yield* recording(cluster, facts, { command: command.type, actor, now, receipt: retry && { ...retry, subjects } });
      if (retry) answers.set(retry.key, { hash: retry.hash, position: cluster.position, subjects });
      replies.push({ outcome: 'done', position: cluster.position, subjects });
    }
  }
}

export function decideBatch(cluster: Cluster, submissions: readonly Submission[], inputs: BatchInputs): DecidedBatch {
  const replies: Reply[] = [];
  return { events: [...decideInSteps(cluster, submissions, inputs, replies)], replies };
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
