import assert from 'node:assert';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { HEADERS, type InstanceView } from '#libs/contract';
import type { Submission } from '#libs/control';
import {
  canonicalJson,
  Cluster,
  type Command,
  decide,
  dryRunContext,
  type Entities,
  etagOf,
  idOf,
  type Kind,
  kindOf,
} from '#libs/domain';
import { mapYielding } from '#libs/runtime';
import { authorizeCommand } from '../access/authenticate';
import { confinedProjectOf } from '../access/caller';
import { hashOf } from '../access/secrets';
import { preconditionOf } from '../http/etags';
import { ApiProblem, invalid, orThrow, problemOf } from '../http/problems';
import type { Exchange } from '../http/serve';
import { ClusterReader } from './cluster-reader';
import { type ClusterAsOf, Timeline } from './timeline';
import { Views } from './views';

/** `entity` is for a command that is about exactly one. `repeated` says that this was a retry, which changed nothing. */
export type CommandResult<K extends Kind> = Readonly<{
  entity: Entities[K];
  entities: readonly Entities[K][];
  position: number;
  repeated: boolean;
  /** The streams of all that it is about, of any kind. */
  subjects: readonly string[];
  /** The id of the job that it began, if any. */
  job: string | undefined;
}>;

export type Retry = NonNullable<Submission['retry']>;

/** With the bus's own limit, this keeps every answer within ten seconds. */
const FOLLOW_MS = 1500;

/** Made afresh for every attempt, so they are no part of what the caller asked. */
const MINTED_FIELDS = new Set(['joinHash', 'secretHash', 'natsKey', 'askedAt', 'clock', 'endsJob', 'newKey']);

const UNKNOWN_OUTCOME = 'The change may or may not have been made: retry with the same Idempotency-Key';

@Injectable()
export class Commands {
  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
    private readonly views: Views,
  ) {}

  /** For an answer that shows more of the cluster than the command's own entities. */
  async show<K extends Kind, View>(
    kind: K,
    exchange: Exchange,
    command: Command,
    view: (answer: CommandResult<K>, then: ClusterAsOf) => View,
  ): Promise<View> {
    const answer = await this.send(kind, exchange, command);
    return this.timeline.afterCommand(answer.position, exchange, (then) => view(answer, then));
  }

  /** Only a group's member needs the rest of the cluster, which for a retry may have to be read from Postgres. */
  async showInstances(
    exchange: Exchange,
    { entities, position }: Pick<CommandResult<'instance'>, 'entities' | 'position'>,
  ): Promise<InstanceView[]> {
    const memberships = entities.some(({ member }) => member)
      ? await this.timeline.afterCommand(
          position,
          exchange,
          ({ views }) => new Map(entities.map((each) => [each, views.membershipOf(each)])),
        )
      : undefined;
    return mapYielding(entities, (instance) => this.views.changedInstance(instance, memberships?.get(instance)));
  }

  async showInstance(
    exchange: Exchange,
    { entity, position }: Pick<CommandResult<'instance'>, 'entity' | 'position'>,
  ): Promise<InstanceView> {
    const membership = entity.member
      ? await this.timeline.afterCommand(position, exchange, ({ views }) => views.membershipOf(entity))
      : undefined;
    return this.views.changedInstance(entity, membership);
  }

  /** Answers with the entities as the command left them, which is the same however often it is retried. */
  async send<K extends Kind>(kind: K, exchange: Exchange, command: Command): Promise<CommandResult<K>> {
    const actor = exchange.request.caller.name;
    return this.submit(kind, exchange, { command, actor, retry: retryOf(exchange, command) });
  }

  /** With no `exchange`, it is a step of work that has been authorized already. */
  async submit<K extends Kind>(kind: K, exchange: Exchange | null, submission: Submission): Promise<CommandResult<K>> {
    // A host that joins has no token yet.
    const caller = exchange?.request.caller;
    if (caller) authorizeCommand(caller, this.reader.cluster, submission.command);
    const precondition = exchange && caller && preconditionOf(this.reader.cluster, exchange.request);
    const reply = await this.platform.bus.submit(precondition ? { ...submission, precondition } : submission);
    if (reply.outcome === 'unknown' && reply.busy)
      throw new ApiProblem('too-many-requests', `${reply.detail}. Try again shortly`);
    if (reply.outcome === 'unknown') throw new ApiProblem('unavailable', `${reply.detail}. ${UNKNOWN_OUTCOME}`);
    if (reply.outcome === 'crashed') throw new Error(reply.detail);
    const followed = await this.platform.replica.reach(reply.position, FOLLOW_MS);
    if (reply.outcome === 'refused') throw problemOf(reply.refusal);
    if (!followed) throw new ApiProblem('unavailable', `this gateway is behind the log. ${UNKNOWN_OUTCOME}`);
    exchange?.reply.header(HEADERS.position, reply.position);
    const { subjects } = reply;
    const idsOf = (wanted: Kind): string[] => subjects.filter((stream) => kindOf(stream) === wanted).map(idOf);
    const entities = await this.reader.entitiesAt(kind, idsOf(kind), reply.position);
    const [first] = entities;
    if (first && entities.length === 1) exchange?.reply.header(HEADERS.etag, etagOf(this.reader.cluster, first));
    return {
      entities,
      position: reply.position,
      repeated: reply.repeated === true,
      subjects,
      job: idsOf('job')[0],
      get entity() {
        assert(first, `${submission.command.type} named no ${kind}`);
        return first;
      },
    };
  }
}

/** Refuses what the cluster, as this gateway has it, would refuse. It saves a caller from sending bytes in vain. */
export function tryOut(cluster: Cluster, { request: { caller } }: Exchange, command: Command): void {
  authorizeCommand(caller, cluster, command);
  orThrow(decide(cluster, command, dryRunContext(caller.name, Date.now())));
}

/** `asked` stands for the request: a key is good for no other. */
export function retryOf({ request: { caller, headers } }: Exchange, asked: object): Retry | undefined {
  const key = headers[HEADERS.idempotencyKey];
  if (key === undefined) return undefined;
  if (key.length === 0 || key.length > 255) throw invalid('Idempotency-Key', 'must be 1 to 255 characters');
  const fields = Object.entries(asked).filter(([field]) => !MINTED_FIELDS.has(field));
  // A later user or project may have the same name. The first user to have one goes by it, as in the keys of 0.1.0.
  const scope = [caller.name, caller.successorId ?? [], confinedProjectOf(caller)?.id ?? []].flat();
  return { key: hashOf(JSON.stringify([...scope, key])), hash: hashOf(canonicalJson(Object.fromEntries(fields))) };
}
