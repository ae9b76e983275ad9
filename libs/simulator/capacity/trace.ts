/** One VM of a trace. It runs from `startSeconds` up to, but not including, `endSeconds`. */
export type Arrival = Readonly<{ cores: number; memoryMiB: number; startSeconds: number; endSeconds: number }>;

/** All that happens at one time. Ends come before starts, and starts keep the order of the trace. */
export type Moment<T> = Readonly<{ seconds: number; ends: T[]; starts: T[] }>;

/** The moments before `untilSeconds`, in order. */
export function momentsOf<T extends Arrival>(arrivals: readonly T[], untilSeconds: number): Moment<T>[] {
  const moments = new Map<number, Moment<T>>();
  const at = (seconds: number): Moment<T> => {
    const moment = moments.get(seconds) ?? { seconds, ends: [], starts: [] };
    moments.set(seconds, moment);
    return moment;
  };
  for (const arrival of arrivals) {
    at(arrival.startSeconds).starts.push(arrival);
    at(arrival.endSeconds).ends.push(arrival);
  }
  return [...moments.values()].filter(({ seconds }) => seconds < untilSeconds).sort((a, b) => a.seconds - b.seconds);
}

export const endOf = (arrivals: readonly Arrival[]): number =>
  arrivals.reduce((end, { endSeconds }) => Math.max(end, endSeconds), 0);
