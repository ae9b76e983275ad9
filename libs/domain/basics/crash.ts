// A guest that stops working while its QEMU lives on.

export const CRASHES = ['panic', 'watchdog'] as const;
export type Crash = (typeof CRASHES)[number];

export const CRASH_WORDS: Readonly<Record<Crash, string>> = {
  panic: 'its kernel panicked',
  watchdog: 'it hung, and its watchdog fired',
};

/** How often a guest has booted again within one run, after a crash, and what the latest crash was. */
export type Reboots = Readonly<{ crash: Crash; count: number }>;

/** A guest that stays up this long starts its back-off afresh. */
export const STABLE_AFTER_MS = 600_000;

const MAX_BACK_OFF_MS = 300_000;

/** It doubles from one second with each failure in a row. */
export const backOffMs = (inARow: number): number => Math.min(1000 * 2 ** (inARow - 1), MAX_BACK_OFF_MS);
