// Makes what a plan describes, by the rules of any new instance or volume. Its disks are yet to be filled.
import { isRefused, type Refused } from '../../basics/refusal';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import { instanceMadeBy } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { volumeCreated, type VolumeDraft } from '../../entities/volume/volume';
import type { ImportPlan } from '../../values/import';
import { withDefaults } from '../../values/instance-spec';
import { admit } from '../instances/create';
import { QuotaBudget } from '../tenancy/quota';
import { VolumeEdits } from '../volumes/edits';
import { checkVolumeName } from '../volumes/find';
import { newVolume } from '../volumes/new-volume';
import { standingAlone } from '../volumes/replace';

export type Made = Readonly<{ facts: ClusterFact[]; instance: Instance | undefined; volumes: VolumeDraft[] }>;

/** `heldMiB` is what the quota counts for this import already, which its disks take over. */
type Making = Readonly<{ project: string; plan: ImportPlan; heldMiB: number }>;

export const totalMiBOf = ({ disks }: Pick<ImportPlan, 'disks'>): number =>
  disks.reduce((sum, { sizeMiB }) => sum + sizeMiB, 0);

function makeVolume(cluster: Cluster, { project, plan, heldMiB }: Making, { newId }: Context): Made | Refused {
  const { name, pool } = plan;
  const sizeMiB = totalMiBOf(plan);
  const refusal =
    checkVolumeName(cluster, project, name) ?? new QuotaBudget(cluster, project).takeDisk(sizeMiB - heldMiB);
  if (refusal) return refusal;
  const volume = newVolume(cluster, {
    ...standingAlone(sizeMiB),
    id: newId(),
    name,
    project,
    pool,
    sizeMiB,
    keep: true,
  });
  return { facts: [volumeCreated(volume)], instance: undefined, volumes: [volume] };
}

export function make(cluster: Cluster, making: Making, context: Context): Made | Refused {
  const { project, plan, heldMiB } = making;
  const { name, pool, uuid, hardware, disks } = plan;
  if (!hardware) return makeVolume(cluster, making, context);
  const nics = plan.nics.map(({ network, mac }) => ({ network, mac: mac ?? undefined }));
  // To its cloud-init, a seed would be a new instance: it would make new host keys, and rewrite its network.
  const request = { ...hardware, name, nics, storage: pool, cloudInit: false };
  const spec = withDefaults({ ...request, diskMiB: disks[0]?.sizeMiB, disks: disks.slice(1) });
  // By that id, a backup or a trash entry of an earlier import knows this one as the same machine.
  const identity = uuid === null ? null : { uuid, cloudInitId: uuid };
  const admitted = admit(cluster, { project, request }, spec, { goal: 'stopped', identity, heldMiB }, context);
  if (isRefused(admitted)) return admitted;
  const [instance] = admitted.facts.flatMap((fact) => (fact.type === 'instance.created' ? instanceMadeBy(fact) : []));
  const id = instance?.id ?? '';
  const names = new VolumeEdits(cluster, []);
  const volumes = disks.map((disk) =>
    newVolume(cluster, {
      ...standingAlone(disk.sizeMiB),
      ...{ id: context.newId(), name: names.nameFor(project, name, disk.name), project, pool, sizeMiB: disk.sizeMiB },
      ...{ disk: `${id}-${disk.name}`, instance: id, shortName: disk.name },
    }),
  );
  return { facts: [...admitted.facts, ...volumes.map(volumeCreated)], instance, volumes };
}
