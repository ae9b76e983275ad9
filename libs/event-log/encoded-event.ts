import type { ClusterEvent } from '#libs/domain';

/** An event in JSON, made once for Postgres and NATS alike. Its data is apart, as Postgres stores that text as it is. */
export type EncodedEvent = Readonly<{ envelope: string; data: string }>;

export function encodeEvent(event: ClusterEvent): EncodedEvent {
  const { position, stream, version, type, schema, at, actor, command } = event;
  const envelope = { position, stream, version, type, schema, at, actor, command, private: event.private };
  return { envelope: JSON.stringify(envelope), data: JSON.stringify(event.data) };
}

export const wholeJsonOf = ({ envelope, data }: EncodedEvent): string => `${envelope.slice(0, -1)},"data":${data}}`;
