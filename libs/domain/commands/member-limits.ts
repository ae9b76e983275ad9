// What a member may not ask for, in a command that members may send: what reaches a host, or other projects.
import { isRefused, notFound, refuse, type Refused } from '../basics/refusal';
import type { Cluster } from '../cluster';
import { currentOf } from '../entities/group/group';
import type { Image } from '../entities/image/image';
import type { Instance } from '../entities/instance/instance';
import { DEFAULT_NETWORK, isGivenTo } from '../entities/network/network';
import { type BackupRef, findBackup, findPlan, type PlanRef } from '../features/backups/find';
import { findImage, findUsableImage } from '../features/images/manage';
import { findInstance } from '../features/instances/find';
import { stillExists } from '../features/instances/import';
import { findProject } from '../features/tenancy/projects';
import { findTrashEntry } from '../features/trash/restore';
import type { InstanceRequest } from '../values/instance-spec';
import type { Command, CommandType } from './commands';

type Wiring = Pick<InstanceRequest, 'nics' | 'forwards'>;

const LOWEST_OPEN_PORT = 1024;

function checkForwards({ forwards = [] }: Wiring, prefix: string): Refused | null {
  const index = forwards.findIndex(({ hostPort }) => !!hostPort && hostPort < LOWEST_OPEN_PORT);
  if (index < 0) return null;
  const field = `${prefix}forwards[${index}].hostPort`;
  return refuse('forbidden', `only an admin may use a port below ${LOWEST_OPEN_PORT}`, field);
}

function checkNetworks(cluster: Cluster, project: string, nics: Wiring['nics'] = [], list: string): Refused | null {
  for (const [index, { network: ref = DEFAULT_NETWORK }] of nics.entries()) {
    if (!cluster.networks.matching(ref).some((network) => isGivenTo(network, project)))
      return notFound('network', ref, `${list}[${index}].network`);
  }
  return null;
}

const checkWiring = (cluster: Cluster, project: string, wiring: Wiring = {}, prefix = ''): Refused | null =>
  checkNetworks(cluster, project, wiring.nics ?? [{}], `${prefix}nics`) ?? checkForwards(wiring, prefix);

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
  const detail = `the members of ${name} may ask for ${maxPriority} at most. ${remedy}`;
  return refuse('forbidden', detail, `${prefix}priority`);
}

const checkRequest = (
  cluster: Cluster,
  project: string,
  request: (Wiring & Pick<InstanceRequest, 'priority'>) | undefined,
  prefix = '',
  hadPriority?: number,
): Refused | null =>
  checkWiring(cluster, project, request, prefix) ??
  checkPriority(cluster, project, request?.priority, prefix, hadPriority);

function checkChange(cluster: Cluster, command: Command<'ChangeInstance'>): Refused | null {
  const { project, changes } = command;
  const instance = findInstance(cluster, command);
  const had = isRefused(instance) ? undefined : instance.spec.priority;
  const wiring =
    checkNetworks(cluster, project, changes.nics, 'nics') ??
    checkNetworks(cluster, project, changes.addNics, 'addNics') ??
    checkForwards(changes, '');
  return wiring ?? checkPriority(cluster, project, changes.priority, '', had);
}

/** What an admin gave one instance, a member may not hand on to another. */
function checkRemade(cluster: Cluster, project: string, source: Pick<Instance, 'spec'> | Refused): Refused | null {
  if (isRefused(source)) return null;
  const { nics, priority } = source.spec;
  const known = nics.filter(({ network }) => cluster.networks.named(network).length > 0);
  return checkRequest(cluster, project, { nics: known, priority });
}

function checkCommit(cluster: Cluster, { project, group: ref, spec }: Command<'CommitGroup'>): Refused | null {
  const [group] = cluster.groups.matching(ref, project);
  return checkRequest(cluster, project, spec.template, 'template.', group && currentOf(group).base.priority);
}

const SHARING = refuse('forbidden', 'only an admin may share an image, or change one that is shared');

const unlessShared = (image: Image | Refused): Refused | null => (!isRefused(image) && image.shared ? SHARING : null);

const ALL_PROJECTS = refuse('forbidden', 'only an admin may have a plan that covers every project');

/** The control plane's backups, and the jobs on stores, are in no project. So to a member there are none. */
const checkBackup = (cluster: Cluster, command: BackupRef): Refused | null => {
  const backup = findBackup(cluster, command);
  return !isRefused(backup) && backup.project === null ? notFound('backup', command.backup) : null;
};

/** A member's token that is stolen must not be enough to delete both a guest and all that an admin keeps of it. */
function checkDeletion(cluster: Cluster, command: BackupRef): Refused | null {
  const backup = findBackup(cluster, command);
  const plan = isRefused(backup) || !backup.stored ? undefined : cluster.backupPlans.get(backup.plan?.id ?? '');
  return plan?.allProjects
    ? refuse('forbidden', `only an admin may delete what the plan ${plan.name} keeps`)
    : checkBackup(cluster, command);
}

function checkPlan(cluster: Cluster, command: PlanRef): Refused | null {
  const plan = findPlan(cluster, command);
  return !isRefused(plan) && plan.allProjects ? ALL_PROJECTS : null;
}

function checkRestore(cluster: Cluster, command: Command<'RestoreBackup'>): Refused | null {
  const { project, contents, inPlace, disk } = command;
  if (!contents.request || inPlace || disk !== undefined) return null;
  const { nics = [], priority, forwards } = contents.request;
  const known = nics.filter(({ network = '' }) => cluster.networks.named(network).length > 0);
  const isClone = !!contents.origin && stillExists(cluster, contents.origin.identity);
  return checkRequest(cluster, project, { nics: known, priority, forwards: isClone ? [] : forwards });
}

/** A NIC that is not told its network may get `default`. The rest of its choices are the project's own. */
function checkImport(cluster: Cluster, { project, wishes }: Command<'BeginImport'>): Refused | null {
  const isForeign = (ref: string): boolean => !cluster.networks.matching(ref).some((each) => isGivenTo(each, project));
  const foreign = Object.values(wishes.networks ?? {}).find(isForeign);
  return foreign === undefined ? null : notFound('network', foreign, 'networks');
}

type Limit<Type extends CommandType> = (cluster: Cluster, command: Command<Type>) => Refused | null;

export const MEMBER_LIMITS: { readonly [Type in CommandType]?: Limit<Type> } = {
  StoreImage: (cluster, { project, name }) => unlessShared(findImage(cluster, { project, image: name })),
  ChangeImage: (cluster, command) => (command.shared ? SHARING : unlessShared(findUsableImage(cluster, command))),
  DeleteImage: (cluster, command) => unlessShared(findUsableImage(cluster, command)),
  CreateInstances: (cluster, { project, request }) => checkRequest(cluster, project, request),
  ImportInstance: (cluster, { project, request }) => checkRequest(cluster, project, request),
  BeginImport: checkImport,
  ChangeInstance: checkChange,
  CloneInstance: (cluster, command) => checkRemade(cluster, command.project, findInstance(cluster, command)),
  RestoreFromTrash: (cluster, command) => {
    const entry = findTrashEntry(cluster, command);
    return isRefused(entry) || !entry.instance ? null : checkRemade(cluster, command.project, entry.instance);
  },
  CreateBackup: (_cluster, { controlPlane }) =>
    controlPlane ? refuse('forbidden', 'only an admin may back up the control plane') : null,
  DeleteBackup: checkDeletion,
  VerifyBackup: checkBackup,
  GetBackupFile: checkBackup,
  RestoreBackup: checkRestore,
  CreateBackupPlan: (_cluster, { request }) => (request.allProjects ? ALL_PROJECTS : null),
  ChangeBackupPlan: (cluster, command) => (command.changes.allProjects ? ALL_PROJECTS : checkPlan(cluster, command)),
  DeleteBackupPlan: checkPlan,
  RunBackupPlan: checkPlan,
  CancelJob: ({ jobs, backupPlans }, { job: id }) => {
    const job = jobs.get(id);
    if (job?.project === null) return notFound('job', id);
    return backupPlans.get(job?.work.plan ?? '')?.allProjects ? refuse('forbidden', "it is of an admin's plan") : null;
  },
  CommitGroup: checkCommit,
  DeployService: (cluster, { project, request }) => checkRequest(cluster, project, request.template, 'template.'),
};
