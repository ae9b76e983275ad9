// What a member may not ask for, in a command that members may send: what reaches a host, or other projects.
import { isRefused, notFound, refuse, type Refused } from '../basics/refusal';
import type { Cluster } from '../cluster/cluster';
import { currentOf } from '../entities/group/group';
import type { Image } from '../entities/image/image';
import { DEFAULT_NETWORK, isGivenTo } from '../entities/network/network';
import { findImage, findUsableImage } from '../features/images/manage';
import { findInstance } from '../features/instances/find';
import { findProject } from '../features/tenancy/projects';
import type { InstanceRequest } from '../values/instance-spec';
import type { Command } from './commands';

type Wiring = Pick<InstanceRequest, 'nics' | 'forwards'>;

const LOWEST_OPEN_PORT = 1024;

function checkForwards({ forwards = [] }: Wiring, prefix: string): Refused | null {
  const index = forwards.findIndex(({ hostPort }) => !!hostPort && hostPort < LOWEST_OPEN_PORT);
  return index < 0
    ? null
    : refuse(
        'forbidden',
        `only an admin may use a port below ${LOWEST_OPEN_PORT}`,
        `${prefix}forwards[${index}].hostPort`,
      );
}

function checkWiring(cluster: Cluster, project: string, wiring: Wiring = {}, prefix = ''): Refused | null {
  for (const [index, { network: ref = DEFAULT_NETWORK }] of (wiring.nics ?? [{}]).entries()) {
    if (!cluster.networks.matching(ref).some((network) => isGivenTo(network, project)))
      return notFound('network', ref, `${prefix}nics[${index}].network`);
  }
  return checkForwards(wiring, prefix);
}

/** A priority goes ahead of other projects. One that an admin has given may be kept, or lowered. */
function checkPriority(
  cluster: Cluster,
  ref: string,
  asked: number | undefined,
  prefix: string,
  had = 0,
): Refused | null {
  const project = findProject(cluster, ref);
  if (isRefused(project)) return project;
  const { name, maxPriority } = project;
  if (asked === undefined || asked <= Math.max(maxPriority, had)) return null;
  const remedy = `An admin can raise that with \`drover project set ${name} --max-priority ${asked}\``;
  return refuse(
    'forbidden',
    `the members of ${name} may ask for ${maxPriority} at most. ${remedy}`,
    `${prefix}priority`,
  );
}

export const checkRequest = (
  cluster: Cluster,
  project: string,
  request: (Wiring & Pick<InstanceRequest, 'priority'>) | undefined,
  prefix = '',
  hadPriority?: number,
): Refused | null =>
  checkWiring(cluster, project, request, prefix) ??
  checkPriority(cluster, project, request?.priority, prefix, hadPriority);

export function checkChange(cluster: Cluster, command: Command<'ChangeInstance'>): Refused | null {
  const { project, changes } = command;
  const instance = findInstance(cluster, command);
  const had = isRefused(instance) ? undefined : instance.spec.priority;
  const wiring = changes.nics ? checkWiring(cluster, project, changes) : checkForwards(changes, '');
  return wiring ?? checkPriority(cluster, project, changes.priority, '', had);
}

export function checkCommit(cluster: Cluster, { project, group: ref, spec }: Command<'CommitGroup'>): Refused | null {
  const [group] = cluster.groups.matching(ref, project);
  return checkRequest(cluster, project, spec.template, 'template.', group && currentOf(group).base.priority);
}

const SHARING = refuse('forbidden', 'only an admin may share an image, or change one that is shared');

const unlessShared = (image: Image | Refused): Refused | null => (!isRefused(image) && image.shared ? SHARING : null);

export const checkStoreImage = (cluster: Cluster, { project, name }: Command<'StoreImage'>): Refused | null =>
  unlessShared(findImage(cluster, { project, image: name }));

export const checkChangeImage = (cluster: Cluster, command: Command<'ChangeImage'>): Refused | null =>
  command.shared ? SHARING : unlessShared(findUsableImage(cluster, command));

export const checkDeleteImage = (cluster: Cluster, command: Command<'DeleteImage'>): Refused | null =>
  unlessShared(findUsableImage(cluster, command));
