// The control plane's backup as a store has it: one file, in a snapshot whose tags say which cluster it is of.
import { Failure } from '#libs/runtime';

export const CONTROL_PLANE_FILE = 'control-plane.tar';

type Tagged = Readonly<{ id: string; timeMs: number; tags: readonly string[] }>;

const MAX_LISTED = 10;

export const clusterTag = (cluster: string): string => `cluster=${cluster}`;

export const clusterIn = ({ tags }: Tagged): string =>
  tags.map((tag) => /^cluster=([\w-]{1,64})$/.exec(tag)?.[1]).find(Boolean) ?? 'unknown';

/** Newest first. */
const controlPlanesIn = (snapshots: readonly Tagged[]): Tagged[] =>
  snapshots
    .filter(({ tags }) => tags.includes('drover') && tags.includes('control-plane'))
    .sort((a, b) => b.timeMs - a.timeMs);

const listed = (snapshots: readonly Tagged[]): string =>
  snapshots
    .slice(0, MAX_LISTED)
    .map((each) => `${each.id.slice(0, 8)} (cluster ${clusterIn(each)}, ${new Date(each.timeMs).toISOString()})`)
    .join(', ');

/** The one whose id begins with `wanted`, or else the newest, if all are of one cluster. */
export function chooseSnapshot(snapshots: readonly Tagged[], wanted: string | undefined): Tagged {
  const all = controlPlanesIn(snapshots);
  if (all.length === 0)
    throw new Failure(
      'The store has no backup of a control plane. A new cluster can still restore its guests, after "drover store create --key-file" and "drover store scan".',
    );
  const newestOfEach = all.filter((each) => all.find((other) => clusterIn(other) === clusterIn(each)) === each);
  const fitting = wanted === undefined ? newestOfEach : all.filter(({ id }) => id.startsWith(wanted));
  const [chosen] = fitting;
  if (!chosen) throw new Failure(`No backup of a control plane has that snapshot. The newest are ${listed(all)}.`);
  if (fitting.length === 1) return chosen;
  const trouble = wanted === undefined ? 'The store has backups of several clusters' : 'Several snapshots begin so';
  throw new Failure(`${trouble}. Choose one with --snapshot: ${listed(fitting)}.`);
}

/** What to try if that one cannot be restored. */
export function adviceOnOlder(snapshots: readonly Tagged[], failed: Tagged): string {
  const older = controlPlanesIn(snapshots).filter(
    (each) => clusterIn(each) === clusterIn(failed) && each.timeMs < failed.timeMs,
  );
  return older.length === 0 ? 'The store has no older one.' : `Try an older one with --snapshot: ${listed(older)}.`;
}
