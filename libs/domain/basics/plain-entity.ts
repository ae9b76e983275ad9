// The simplest kind of entity: a name and some options, all of which are in each of its events.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp } from './entity';

type Named = Readonly<{ name: string }>;

export type PlainEntity<Options> = Stamp & Named & Options & Readonly<{ removed: boolean }>;
export type PlainFact<Type extends string, Options> = Fact<Type, Named & Options>;

export function evolvePlain<Options>(
  entity: PlainEntity<Options> | undefined,
  event: PlainFact<string, Options> & Logged,
): PlainEntity<Options> {
  assert(entity ?? event.version === 1, `${event.stream}: ${event.type} came before its creation`);
  const removed = event.type.endsWith('.deleted');
  return { ...(entity ?? firstStamp(event)), ...nextStamp(event), ...event.data, removed };
}
