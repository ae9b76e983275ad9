import { differences } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { isRefused, refuse, type Refused, theOne } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { acceptOne, type Cluster, type ClusterFact, type Context, decidersAbout, type Decision } from '../../cluster';
import { jobFact } from '../../entities/job/job';
import {
  DEFAULT_PROJECT,
  PLAIN_PROJECT,
  type Project,
  projectFact,
  type ProjectOptions,
  type Quota,
} from '../../entities/project/project';
import { revoked } from '../../entities/token/token';
import { RESOURCES } from '../../values/amounts';
import { checkConstraints } from '../../values/constraints';

type ProjectRef = Readonly<{ project: string }>;

/** A limit that is left out stays as it is, and null lifts one. */
type ProjectChanges = Readonly<{
  quota?: { readonly [Key in keyof Quota]?: number | null };
  constraints?: string;
  maxPriority?: number;
}>;

const HOLDINGS = ['instance', 'group', 'service', 'charm', 'image', 'volume', 'backup-plan', 'backup'] as const;

export const findProject = ({ projects }: Cluster, ref: string, field?: string): Project | Refused =>
  theOne(projects.matching(ref), 'project', ref, field);

/** Gives their names, as they are spelt. */
export function findProjects(cluster: Cluster, refs: readonly string[], field: string): string[] | Refused {
  const found = refs.map((ref) => findProject(cluster, ref, field));
  return found.find(isRefused) ?? [...new Set(found.flatMap((project) => (isRefused(project) ? [] : project.name)))];
}

function changed(options: ProjectOptions, changes: ProjectChanges): ProjectOptions | Refused {
  const constraints = checkConstraints(changes.constraints ?? options.constraints);
  if (isRefused(constraints)) return constraints;
  const limits = [...RESOURCES, 'backups' as const].flatMap((key) => {
    const { [key]: limit = options.quota[key] ?? null } = changes.quota ?? {};
    return limit === null ? [] : [[key, limit] as const];
  });
  const { maxPriority = options.maxPriority } = changes;
  return { quota: Object.fromEntries(limits), constraints: constraints.text, maxPriority };
}

type CreateProject = Readonly<{ request: Pick<Project, 'name'> & ProjectChanges }>;

export function createProject(cluster: Cluster, { request }: CreateProject, { newId }: Context): Decision {
  const { name } = request;
  if (cluster.projects.named(name).length > 0)
    return refuse('name-taken', `there is already a project "${name}"`, 'name');
  const options = changed(PLAIN_PROJECT, request);
  if (isRefused(options)) return options;
  return acceptOne(projectFact('project.created', { id: newId(), name, ...options }));
}

const aboutProject = decidersAbout('project', (cluster, { project }: ProjectRef) => findProject(cluster, project));

/** A quota may be set below what the project has. That ends nothing, and admits no more. */
export const changeProject = aboutProject<ProjectChanges>((project, changes) => {
  const options = changed(project, changes);
  if (isRefused(options)) return options;
  return differences<Project>(project, options) ? [projectFact('project.changed', { ...project, ...options })] : [];
});

/** Its tokens, networks and hosts are taken back, so that a later project of that name gets none of them. */
export const deleteProject = aboutProject((project, _command, cluster) => {
  const { name } = project;
  if (name === DEFAULT_PROJECT) return refuse('conflict', 'the default project cannot be deleted');
  for (const kind of HOLDINGS) {
    const held = [...cluster.all(kind).values()].filter(
      (each) => each.project === name && !('trash' in each && each.trash),
    );
    const names = held.map((each) => ('spec' in each ? each.spec.name : 'name' in each ? each.name : each.id));
    if (names.length > 0) return refuse('in-use', `${name} still has ${kind}s: ${listNames(names)}`);
  }
  const trash = [...cluster.trash.values()].filter((entry) => entry.project === name).map((entry) => entry.name);
  if (trash.length > 0)
    return refuse(
      'in-use',
      `the trash of ${name} still has ${listNames(trash)}. Empty it with \`drover trash empty --project ${name}\``,
    );
  if (cluster.jobs.running.some((job) => job.project === name)) return refuse('in-use', `${name} still has a job`);
  const forgotten = cluster.jobs.endedIn(name).map((job) => jobFact('job.forgotten', job));
  const takenBack = (['network', 'host'] as const).flatMap((kind) =>
    [...cluster.all(kind).values()].flatMap(({ id, name: own, projects }): ClusterFact[] => {
      const data = { name: own, projects: projects?.filter((each) => each !== name) };
      return projects?.includes(name) ? [{ type: `${kind}.changed`, stream: streamOf(kind, id), data }] : [];
    }),
  );
  const tokens = [...cluster.tokens.values()].filter((token) => token.project === name);
  return [...tokens.map(revoked), ...takenBack, ...forgotten, projectFact('project.deleted', project)];
});
