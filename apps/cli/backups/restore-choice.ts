// What `backup restore --all` does with each instance and volume that has a backup.
import type { BackupView, InstanceView, VolumeView } from '#libs/contract';

type Existing = Readonly<{ id: string; name: string; project: string }>;

export type Estate = Readonly<{
  instances: readonly (Existing & Pick<InstanceView, 'state'>)[];
  volumes: readonly (Existing & Pick<VolumeView, 'instance'>)[];
}>;

type Backup = Pick<BackupView, 'kind' | 'instance' | 'volume' | 'subjectId' | 'project' | 'at' | 'disks'>;

type Way = Readonly<{ way: 'new' | 'in-place' | 'skip'; why: string | null }>;

/** `name` is what it is called now, if it exists. */
export type Choice<Of = BackupView> = Way & Readonly<{ backup: Of; name: string; project: string }>;

const WITHOUT_RUN: readonly InstanceView['state'][] = ['stopped', 'held', 'broken'];

const [NEW, IN_PLACE]: readonly [Way, Way] = [
  { way: 'new', why: null },
  { way: 'in-place', why: null },
];

const skip = (why: string): Way => ({ way: 'skip', why });

const keyOf = (project: string, name: string): string => `${project}/${name}`.toLowerCase();

type Match<Thing, Of> = Readonly<{ backup: Of; name: string; project: string; found: Thing | undefined }>;

/**
 * The newest backup of each. What was restored before has a new id, so a backup that no id claims goes by its name. Of
 * several that had one name, the newest gets it.
 */
function newestOf<Thing extends Existing, Of extends Backup>(
  backups: readonly Of[],
  things: readonly Thing[],
): Match<Thing, Of>[] {
  const byId = new Map(things.map((thing) => [thing.id, thing]));
  const byName = new Map(things.map((thing) => [keyOf(thing.project, thing.name), thing]));
  const oldestFirst = backups.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
  const newest = new Set(new Map(oldestFirst.map((backup) => [backup.subjectId, backup])).values());
  const ranked = oldestFirst
    .filter((backup) => newest.has(backup))
    .sort((a, b) => Number(byId.has(a.subjectId)) - Number(byId.has(b.subjectId)));
  const matches = new Map<string, Match<Thing, Of>>();
  for (const backup of ranked) {
    const [project, had] = [backup.project ?? '', backup.instance ?? backup.volume ?? ''];
    const found = byId.get(backup.subjectId) ?? byName.get(keyOf(project, had));
    const name = found?.name ?? had;
    matches.set(keyOf(project, name), { backup, name, project, found });
  }
  return [...matches.values()];
}

function wayOfInstance({ found }: Match<Estate['instances'][number], Backup>): Way {
  if (!found) return NEW;
  return WITHOUT_RUN.includes(found.state) ? IN_PLACE : skip(`it is ${found.state}`);
}

function wayOfVolume({ backup, found }: Match<Estate['volumes'][number], Backup>, owner: string | undefined): Way {
  if (!found) return owner === undefined ? NEW : skip(`it comes with ${owner}`);
  if (found.instance !== null) return skip(`it is attached to ${found.instance}`);
  return found.id === backup.subjectId ? IN_PLACE : skip('a volume of that name exists');
}

/** `backups` are good ones. The choices are in the order of their projects and names. */
export function chooseRestores<Of extends Backup>(backups: readonly Of[], estate: Estate): Choice<Of>[] {
  const ofKind = (wanted: Backup['kind']): Of[] => backups.filter(({ kind }) => kind === wanted);
  const instances = newestOf(ofKind('instance'), estate.instances);
  const owners = new Map(
    instances.flatMap(({ backup, project, name }) =>
      backup.disks.map((disk) => [keyOf(project, `${name}.${disk.name}`), name] as const),
    ),
  );
  const chosen = ({ backup, name, project }: Match<unknown, Of>, way: Way): Choice<Of> => ({
    ...{ backup, name, project },
    ...way,
  });
  return [
    ...instances.map((match) => chosen(match, wayOfInstance(match))),
    ...newestOf(ofKind('volume'), estate.volumes).map((match) =>
      chosen(match, wayOfVolume(match, owners.get(keyOf(match.project, match.name)))),
    ),
  ].sort((a, b) => keyOf(a.project, a.name).localeCompare(keyOf(b.project, b.name), 'en', { numeric: true }));
}
