import { MOMENT_FORMS, readMoment } from '../time/parse';

/** A point in the log's history. */
export type Point = Readonly<{ position: number } | { ms: number }>;

export const POINT_FORMS = `a position in the log, or ${MOMENT_FORMS}`;

/** Digits alone are a position. */
export function readPoint(text: string, now: number): Point | undefined {
  if (/^\d{1,15}$/.test(text)) return { position: Number(text) };
  const ms = text.length <= 64 ? readMoment(text, now) : undefined;
  return ms === undefined ? undefined : { ms };
}
