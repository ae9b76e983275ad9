import { discardStream, type Platform, streamPosition } from '#libs/bus';
import type { Follower } from '#libs/contract';
import { discardProjections, discardUsage, projectedPosition, usagePosition } from '#libs/event-log';
import { messageOf } from '#libs/runtime';
import { ApiProblem } from '../http/problems';

type Controls = Readonly<{
  position: (platform: Platform) => Promise<number>;
  /** The service that keeps it then makes it again. */
  discard: (platform: Platform) => Promise<unknown>;
}>;

export function asNatsProblem(error: unknown): never {
  throw new ApiProblem('unavailable', `the stream cannot be reached just now: ${messageOf(error)}`);
}

export const FOLLOWER_CONTROLS: Readonly<Record<Follower, Controls>> = {
  projections: {
    position: ({ database }) => projectedPosition(database),
    discard: ({ database }) => discardProjections(database),
  },
  usage: { position: ({ database }) => usagePosition(database), discard: ({ database }) => discardUsage(database) },
  stream: {
    position: (platform) => streamPosition(platform).catch(asNatsProblem),
    discard: (platform) => discardStream(platform).catch(asNatsProblem),
  },
};
