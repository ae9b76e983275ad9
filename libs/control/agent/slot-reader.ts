// The rules of the process that reads a host's slot for its watchdog. It needs no agent and no control plane.

/** A read that began at `startedAt`, bypassed every cache, and found the expected storage id and host id. */
export type SlotRead = Readonly<{ startedAt: number; mark: number }>;

/** What the watchdog was last told. */
export type LeaseTerms = Readonly<{ epoch: number; leaseMs: number }>;

/**
 * To surrender: kill the watchdog, and wait until its guests are gone. Only if it was still alive after the read may the
 * pulse then say so, as otherwise the agent may hold a grant from before the mark.
 */
export type SlotReaderAction = Readonly<
  { do: 'renew'; untilMs: number } | { do: 'wait' } | { do: 'surrender'; mark: number }
>;

export class SlotReader {
  private markedIn: number | undefined;

  /** `read` is null after an error or an absence. */
  judge(read: SlotRead | null, { epoch, leaseMs }: LeaseTerms): SlotReaderAction {
    if (!read) return { do: 'wait' };
    if (read.mark < epoch) return { do: 'renew', untilMs: read.startedAt + leaseMs };
    // A host that was heard again just as the mark was written is about to learn of its next epoch.
    const isRepeat = this.markedIn === epoch;
    this.markedIn = epoch;
    return isRepeat ? { do: 'surrender', mark: read.mark } : { do: 'wait' };
  }
}

/** The agent has sent heartbeats without a break from `since` to `until`. */
export type HeartbeatStreak = Readonly<{ since: number; until: number; heartbeatMs: number }>;

/** Its silence is the network's doing only if it has been trying for a while, and still is. */
export const isAgentAlive = (beating: HeartbeatStreak | undefined, now: number): boolean =>
  !!beating && beating.until - beating.since >= beating.heartbeatMs && now - beating.until <= 2 * beating.heartbeatMs;

export const afterBeat = (beating: HeartbeatStreak | undefined, now: number, heartbeatMs: number): HeartbeatStreak => ({
  since: beating && now - beating.until <= 2 * beating.heartbeatMs ? beating.since : now,
  until: now,
  heartbeatMs,
});
