import type { Platform } from '#libs/bus';
import type { Follower } from '#libs/contract';
import { discardProjections, projectedPosition } from '#libs/event-log';

type Handle = Readonly<{
  position: (platform: Platform) => Promise<number>;
  /** The service that keeps it then makes it again. */
  discard: (platform: Platform) => Promise<unknown>;
}>;

export const HANDLES: Readonly<Record<Follower, Handle>> = {
  projections: {
    position: ({ database }) => projectedPosition(database),
    discard: ({ database }) => discardProjections(database),
  },
};
