/** `uptimeMs` never jumps and counts through a sleep, but means nothing outside that `boot` of its machine. */
export type Uptime = Readonly<{ boot: string; uptimeMs: number }>;

/** At that uptime the log's time was `at`. */
export type ClockMark = Uptime &
  Readonly<{
    at: number;
    /** How much more may have passed while no monotonic clock was looking. */
    unseenMs: number;
    /** An admin put it behind the log's last event, so the log's time stands still until it gets there. */
    waits: boolean;
  }>;
