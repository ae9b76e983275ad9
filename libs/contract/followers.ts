/** What is derived from the log, and can be made again from it. */
export const FOLLOWERS = ['projections'] as const;

export type Follower = (typeof FOLLOWERS)[number];
