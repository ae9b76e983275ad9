import { TIME_FORMS, readTime } from '../time/parse';

/** A point in the log's history. */
export type PositionOrTime = Readonly<{ position: number } | { ms: number }>;

export const POSITION_OR_TIME_FORMS = `a position in the log, or ${TIME_FORMS}`;

/** Digits alone are a position. */
export function readPositionOrTime(text: string, now: number): PositionOrTime | undefined {
  if (/^\d{1,15}$/.test(text)) return { position: Number(text) };
  const ms = text.length <= 64 ? readTime(text, now) : undefined;
  return ms === undefined ? undefined : { ms };
}
