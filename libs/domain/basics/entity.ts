/** Where an entity stands in the log. */
export type Stamp = Readonly<{
  id: string;
  /** The position of the event that made it, which orders lists. */
  serial: number;
  createdAt: number;
  /** The position of its latest event. */
  position: number;
  /** How many events its stream has. */
  version: number;
}>;

/** What a decider says has happened. Whatever may be secret goes in `private`. */
export type Fact<Type extends string, Data, Private = never> = Readonly<{
  type: Type;
  stream: string;
  data: Data;
  private?: Private;
}>;

/** Closes a command in the log. With a `key`, it holds what a retry needs to be given the same answer. */
export type Receipt = Readonly<{ key?: string; hash?: string; subjects?: readonly string[] }>;

/** What the log adds to a fact. */
export type Logged = Readonly<{
  position: number;
  version: number;
  schema: number;
  /** Milliseconds since 1970. It never goes backward. */
  at: number;
  actor: string;
  /** `last` marks the command's final event. */
  command: Readonly<{ type: string; last?: true }> & Receipt;
}>;

export const streamOf = (kind: string, id: string): string => `${kind}/${id}`;

export const kindOf = (stream: string): string => stream.slice(0, stream.indexOf('/'));

export const idOf = (stream: string): string => stream.slice(stream.indexOf('/') + 1);

export const firstStamp = ({ stream, position, version, at }: Logged & { stream: string }): Stamp => ({
  id: idOf(stream),
  serial: position,
  createdAt: at,
  position,
  version,
});

export const nextStamp = ({ position, version }: Logged): Pick<Stamp, 'position' | 'version'> => ({
  position,
  version,
});
