/** What a machine is for, which decides what it needs. */
export const PURPOSES = ['up', 'agent', 'serve', 'client'] as const;
export type Purpose = (typeof PURPOSES)[number];

/** A failure stops something from working or breaks a promise. A warning costs a feature, speed or safety. */
export type Finding = Readonly<
  { check: string; detail: string } & (
    { status: 'ok' | 'skipped'; mend?: never } | { status: 'warning' | 'failure'; mend: string }
  )
>;

export const ok = (check: string, detail: string): Finding => ({ check, status: 'ok', detail });

export const skipped = (check: string, detail: string): Finding => ({ check, status: 'skipped', detail });

const trouble =
  (status: 'warning' | 'failure') =>
  (check: string, detail: string, mend: string): Finding => ({ check, status, detail, mend });

export const warning = trouble('warning');
export const failure = trouble('failure');

/** The troubles, or else one line that says all is well. */
export function orElse(troubles: readonly (Finding | false)[], well: Finding): Finding[] {
  const found = troubles.filter((each) => each !== false);
  return found.length > 0 ? found : [well];
}

const MAX_NAMES = 5;

/** Keeps a finding to a line, however large the cluster. */
export const someOf = (names: readonly string[]): string =>
  names.slice(0, MAX_NAMES).join(', ') + (names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : '');
