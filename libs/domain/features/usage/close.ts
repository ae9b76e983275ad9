import { accept, type Cluster, commandNoted, type Context, type Decision } from '../../cluster';

export type ClosePeriod = Readonly<{ to: number }>;

/** Times in the log never go backward, so once it has an event later than `to`, nothing can change what came before. */
export const closePeriod = ({ head }: Cluster, { to }: ClosePeriod, { now, newId }: Context): Decision =>
  accept(head.at <= to && to < now ? [commandNoted(newId())] : []);
