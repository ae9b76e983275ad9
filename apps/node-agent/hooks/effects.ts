// Reads what a hook's tools recorded. A guest can write anything there, and a fault is public, so none quotes it.
import { isUtf8 } from 'node:buffer';
import { type HookOutcome, hookReportSchema } from '#libs/control';

export type Effects = NonNullable<HookOutcome['effects']>;
export type Reading = Readonly<{ effects: Effects } | { fault: string }>;

/** Holds for the record, and for the effects as JSON, which must fit in a heartbeat. */
const MAX_EFFECTS_BYTES = 250 * 1024;

const TOO_MUCH = { fault: `it set more than ${MAX_EFFECTS_BYTES / 1024} KiB` };
const GARBLED = { fault: 'the record of what it set is garbled' };

const FIELD_COUNTS = new Map([
  ['setting', 3],
  ['ports', 1],
  ['status', 2],
  ['version', 1],
]);

const NOUNS = new Map([
  ['key', 'characters in the key of a setting'],
  ['value', 'characters in the value of a setting'],
  ['settings', 'settings'],
  ['ports', 'ranges of ports'],
  ['message', 'characters in its status message'],
  ['applicationVersion', 'characters in its version'],
]);

/** What is no range gives numbers that are no ports. */
export function parseRange(text: string): Readonly<{ from: number; to: number; protocol: string }> {
  const [, from, to = from, protocol = ''] = /^(\d+)(?:-(\d+))?\/(\w+)$/.exec(text) ?? [];
  return { from: Number(from), to: Number(to), protocol };
}

/** The last word on each thing counts. */
function fold(fields: readonly string[]): object | undefined {
  const settings = new Map<string, object>();
  const effects: Record<string, unknown> = {};
  for (let at = 0; at < fields.length;) {
    const kind = fields[at++] ?? '';
    const count = FIELD_COUNTS.get(kind);
    if (count === undefined || at + count > fields.length) return undefined;
    const [first = '', second = '', third = ''] = fields.slice(at, (at += count));
    if (kind === 'ports') effects.ports = first.split(' ').filter(Boolean).map(parseRange);
    else if (kind === 'status') effects.workload = { state: first, message: second };
    else if (kind === 'version') effects.applicationVersion = first;
    else if (!/^\d+$/.test(first) || second === '') return undefined;
    else settings.set(`${Number(first)} ${second}`, { relation: Number(first), key: second, value: third });
  }
  return settings.size > 0 ? { ...effects, settings: [...settings.values()] } : effects;
}

export function readEffects(record: Buffer): Reading {
  if (record.length > MAX_EFFECTS_BYTES) return TOO_MUCH;
  if (!isUtf8(record)) return { fault: 'it set text that is not UTF-8' };
  const fields = record.toString().split('\0');
  const folded = fields.pop() === '' && fold(fields);
  if (!folded) return GARBLED;
  const { data: effects, error } = hookReportSchema.shape.effects.safeParse(folded);
  if (effects) return Buffer.byteLength(JSON.stringify(effects)) > MAX_EFFECTS_BYTES ? TOO_MUCH : { effects };
  const issue = error?.issues[0];
  const noun = NOUNS.get(String(issue?.path.at(-1)));
  return issue?.code === 'too_big' && noun ? { fault: `it set more than ${issue.maximum} ${noun}` } : GARBLED;
}
