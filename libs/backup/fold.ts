// Holds a backup's log to all that the table and its readers rely on, by folding it.
import { z } from 'zod';
import { Cluster, type ClusterEvent, findUnstorable, isKnown, upcast } from '#libs/domain';
import { parseJson } from '#libs/runtime';
import { damaged, type Manifest, newer, quoted } from './format';

/** The last instant that a date can show. */
const MAX_TIME_MS = 8.64e15;

const envelopeSchema = z.object({
  position: z.int(),
  stream: z.string().regex(/^[a-z-]+\/.+$/s),
  version: z.int(),
  type: z.string(),
  schema: z.int().positive(),
  at: z.int().max(MAX_TIME_MS),
  actor: z.string(),
  command: z.object({ type: z.string(), last: z.literal(true).optional() }),
  data: z.object({}),
  private: z.object({}).nullish(),
});

const hasEnvelope = (value: unknown): value is ClusterEvent => envelopeSchema.safeParse(value).success;

/** JSON spells a NUL or half a surrogate pair in no other way. */
const MAY_BE_UNSTORABLE = /\\u(0000|d)/i;

export class LogFold {
  readonly cluster = new Cluster();
  private isWhole = true;

  /** Takes the next event, in JSON. */
  add(line: string): ClusterEvent {
    const { cluster } = this;
    const position = cluster.position + 1;
    const event = parseJson(line);
    if (!hasEnvelope(event) || (MAY_BE_UNSTORABLE.test(line) && findUnstorable(event)))
      throw damaged(`event ${position} is not an event`);
    if (event.position !== position) throw damaged(`its log lacks event ${position}`);
    if (!isKnown(event)) throw newer(`event ${position} is a ${quoted(event.type)} of schema ${event.schema}`);
    if (event.version !== cluster.versionOf(event.stream) + 1 || event.at < cluster.head.at)
      throw damaged(`event ${position} is out of order`);
    try {
      cluster.apply(upcast(event));
    } catch {
      throw damaged(`event ${position} (${event.type}) does not follow from those before it`);
    }
    this.isWhole = event.command.last === true;
    return event;
  }

  finish(manifest: Manifest): void {
    const { position } = this.cluster;
    if (position !== manifest.position)
      throw damaged(`its log ends at ${position}, and its manifest says ${manifest.position}`);
    if (!this.isWhole) throw damaged('its log ends in the middle of a command');
    const [root] = this.cluster.all('cluster').values();
    if (root?.id !== manifest.cluster || root.generation !== manifest.generation)
      throw damaged('its log is not of the cluster and generation that its manifest names');
  }
}
