import { refuse, type Refused, type RefusedFor, refuseFor, theOne } from '../../basics/refusal';
import { Cluster, decidersAbout } from '../../cluster';
import type { Pool } from '../../entities/pool/pool';
import type { Volume, VolumeDraft } from '../../entities/volume/volume';

export type VolumeRef = Readonly<{ project: string; volume: string }>;

/** One in the trash is found there, and nowhere else. */
export function findVolume({ volumes }: Cluster, { project, volume }: VolumeRef): Volume | Refused {
  const matches = volumes.matching(volume, project).filter(({ trash }) => trash === null);
  return theOne(matches, 'volume', volume);
}

export const aboutVolume = decidersAbout('volume', findVolume);

export const findPool = ({ pools }: Cluster, ref: string, field?: string): Pool | Refused =>
  theOne(pools.matching(ref), 'pool', ref, field);

/** One job or migration at a time has a volume. */
export function busyVolume({ jobs }: Cluster, { id, name, movingTo }: VolumeDraft): RefusedFor | null {
  const job = jobs.onVolume(id);
  if (!job && !movingTo) return null;
  return refuseFor('conflict', { code: 'volume-busy', volume: name, job: job?.kind ?? 'migration' });
}

export const checkVolumeName = ({ volumes }: Cluster, project: string, name: string): Refused | null =>
  volumes.named(name, project).length === 0
    ? null
    : refuse('name-taken', `the project ${project} already has a volume named "${name}"`, 'name');

export const unlessProtected = ({ name, protected: isProtected }: VolumeDraft, action: string): Refused | null =>
  isProtected ? refuseFor('conflict', { code: 'protected', instance: name, action, isVolume: true }) : null;
