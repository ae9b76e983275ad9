/** What is derived from the log, and can be made again from it. */
export const FOLLOWERS = ['projections', 'usage', 'stream'] as const;

export type Follower = (typeof FOLLOWERS)[number];
