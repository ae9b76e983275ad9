// What waits for the next commit. Each lane has its own bound and goes ahead of those after it, so no load of the API
// crowds out what the hosts report. A lane that has been passed over for long still gets its turn.
import type { Reply, Submission } from '#libs/control';
import { mostSubjectsOf } from '#libs/domain';

/** One message. Its submissions are all of one lane. At the uptime `untilMs` its sender stops waiting. */
export type Parcel = Readonly<{
  submissions: readonly Submission[];
  untilMs?: number;
  answer: (replies: readonly Reply[]) => void;
}>;

export const MAX_LANE_MESSAGES = 2000;
/** A weight counts each instance of a bulk command. */
export const MAX_LANE_WEIGHT = 100_000;
/** A single message may still be heavier. */
export const MAX_BATCH_WEIGHT = 500;
/** In batches, one after another. */
export const MOST_PASSED_OVER = 10;

type Lane = { readonly parcels: Parcel[]; weight: number; passedOver: number };

const newLane = (): Lane => ({ parcels: [], weight: 0, passedOver: 0 });

const weightOf = ({ submissions }: Parcel): number =>
  submissions.reduce((sum, { command }) => sum + mostSubjectsOf(command), 0);

export class Backlog {
  private readonly lanes = { monitor: newLane(), services: newLane(), api: newLane() };

  /** In messages. */
  get length(): number {
    return Object.values(this.lanes).reduce((sum, { parcels }) => sum + parcels.length, 0);
  }

  get fillsBatch(): boolean {
    return Object.values(this.lanes).reduce((sum, { weight }) => sum + weight, 0) >= MAX_BATCH_WEIGHT;
  }

  /** Says whether its lane had room. */
  add(parcel: Parcel): boolean {
    const lane = this.lanes[parcel.submissions[0]?.lane ?? 'api'];
    if (lane.parcels.length >= MAX_LANE_MESSAGES || lane.weight >= MAX_LANE_WEIGHT) return false;
    lane.parcels.push(parcel);
    lane.weight += weightOf(parcel);
    return true;
  }

  take(maxWeight = MAX_BATCH_WEIGHT): Parcel[] {
    let room = maxWeight;
    return Object.values(this.lanes).flatMap((lane) => {
      if (lane.parcels.length === 0 || (room <= 0 && lane.passedOver++ < MOST_PASSED_OVER)) return [];
      lane.passedOver = 0;
      const share = room > 0 ? room : maxWeight;
      let weight = 0;
      const last = lane.parcels.findIndex((parcel) => (weight += weightOf(parcel)) >= share);
      room -= weight;
      lane.weight -= weight;
      return lane.parcels.splice(0, last < 0 ? lane.parcels.length : last + 1);
    });
  }
}
