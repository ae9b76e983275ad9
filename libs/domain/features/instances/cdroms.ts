// What an instance's CD drives hold. A drive keeps the digest of its image, so replacing the image changes no drive.
import type { Cdroms, InstanceSpec, Medium } from '#libs/instance-fields';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import type { Cluster, Context } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { type Disc, isSameDisc } from '../../values/discs';
import { type CdromRequest, imageNameOf } from '../../values/instance-spec';
import { findIso } from '../images/manage';

function mediumOf(cluster: Cluster, project: string, asked: CdromRequest, index: number): Medium | null | Refused {
  const ref = imageNameOf(asked);
  if (ref === null) return null;
  const image = findIso(cluster, { project, image: ref }, `cdroms[${index}]`);
  return isRefused(image) ? image : { image: image.name, digest: image.digest };
}

function unlessRefused(media: readonly (Medium | null | Refused)[]): Cdroms | Refused {
  const drives: (Medium | null)[] = [];
  for (const medium of media) {
    if (medium && isRefused(medium)) return medium;
    drives.push(medium);
  }
  return drives;
}

export const cdromsOf = (cluster: Cluster, project: string, asked: readonly CdromRequest[] = []): Cdroms | Refused =>
  unlessRefused(asked.map((each, index) => mediumOf(cluster, project, each, index)));

/** For a guest that comes back from an export or a backup, which hold no ISO. A drive whose image has gone is empty. */
export const cdromsWhereFound = (cluster: Cluster, project: string, asked: readonly CdromRequest[] = []): Cdroms =>
  asked.map((each, index) => {
    const medium = mediumOf(cluster, project, each, index);
    return medium && isRefused(medium) ? null : medium;
  });

/** A drive that is asked for the name that it has keeps its disc, even if that image has been replaced or deleted. */
export function changedCdroms(
  cluster: Cluster,
  { project, spec }: Instance,
  asked: readonly CdromRequest[],
  { newId }: Context,
): Cdroms | Refused {
  const media = asked.map((each, index) => {
    const held = spec.cdroms[index];
    if (held && held.image.toLowerCase() === imageNameOf(each)?.toLowerCase()) return held;
    const medium = mediumOf(cluster, project, each, index);
    if (!medium || isRefused(medium)) return medium;
    return held?.digest === medium.digest ? { ...held, ...medium } : { ...medium, insertion: newId() };
  });
  return unlessRefused(media);
}

/** As a host tells of them, which knows no names. */
export function adoptedCdroms({ images }: Cluster, project: string, told: readonly (Disc | null)[] = []): Cdroms {
  const usable = [...images.values()].filter((image) => image.shared || image.project === project);
  const nameOf = (digest: string): string => usable.find((image) => image.digest === digest)?.name ?? 'unknown';
  return told.map((medium) => medium && { image: nameOf(medium.digest), ...medium });
}

/** What its host tells of, if that is not what the log has. */
export function otherCdroms(
  cluster: Cluster,
  instance: Instance,
  told: readonly (Disc | null)[] | undefined,
): Pick<InstanceSpec, 'cdroms'> | null {
  const { cdroms } = appliedSpecOf(instance);
  const isKnown = told?.length === cdroms.length && told.every((disc, index) => isSameDisc(disc, cdroms[index]));
  return !told || isKnown ? null : { cdroms: adoptedCdroms(cluster, instance.project, told) };
}

/** A root disk with no image starts blank, for an installer to fill. */
export function checkBlankRoot({ cdroms, diskMiB }: Pick<InstanceSpec, 'cdroms' | 'diskMiB'>): Refused | null {
  if (cdroms.length === 0) return refuseFor('invalid', { code: 'image-needed' }, 'image');
  return diskMiB === null
    ? refuse('invalid', 'is needed for a blank root disk, as there is no image', 'diskMiB')
    : null;
}
