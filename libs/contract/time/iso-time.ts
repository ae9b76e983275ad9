let latest = { ms: 0, text: new Date(0).toISOString() };

/** What one commit made has one time, and is mostly shown together. */
export function isoTime(ms: number): string {
  if (ms !== latest.ms) latest = { ms, text: new Date(ms).toISOString() };
  return latest.text;
}
