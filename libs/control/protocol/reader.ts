// Reads the messages of one sender. An agent that knows no brief heartbeats tells of every run every few seconds, and nearly
// always says what it said before. So `runs` is parsed and checked only when its text has changed.
import type { ZodSafeParseResult, ZodType } from 'zod';

const KEY = '"runs":';

const hasRuns = (value: unknown): value is { runs: unknown } =>
  typeof value === 'object' && value !== null && 'runs' in value;

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export class Reader<Message extends { runs: unknown[] }> {
  private known: Readonly<{ text: string; runs: Message['runs'] }> | undefined;

  constructor(private readonly schema: ZodType<Message>) {}

  /** Messages may share their `runs`, so do not change them. */
  read(text: string): ZodSafeParseResult<Message> {
    const repeat = this.readRepeat(text);
    if (repeat) return repeat;
    const given = parseJson(text);
    const result = this.schema.safeParse(given);
    if (result.success && hasRuns(given)) this.known = { text: JSON.stringify(given.runs), runs: result.data.runs };
    return result;
  }

  private readRepeat(text: string): ZodSafeParseResult<Message> | undefined {
    if (!this.known) return undefined;
    const start = text.indexOf(KEY) + KEY.length;
    const end = start + this.known.text.length;
    if (text.slice(start, end) !== this.known.text) return undefined;
    // The null shows that what was cut out was the message's own `runs`, and not those of some field within it.
    const rest = parseJson(`${text.slice(0, start)}null${text.slice(end)}`);
    if (!hasRuns(rest) || rest.runs !== null) return undefined;
    rest.runs = [];
    const result = this.schema.safeParse(rest);
    if (result.success) result.data.runs = this.known.runs;
    return result;
  }
}
