import { streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import { evolvePlain, type PlainEntity, type PlainFact } from '../../basics/plain-entity';
import { Registry } from '../../basics/registry';
import type { Amounts } from '../../values/amounts';

export const DEFAULT_PROJECT = 'default';

/** What it leaves out has no limit. */
export type Quota = Partial<Amounts & Readonly<{ backups: number }>>;

/** `maxPriority` is the highest that its members may give an instance. */
export type ProjectOptions = Readonly<{ quota: Quota; constraints: string; maxPriority: number }>;

export type Project = PlainEntity<ProjectOptions>;

export type ProjectFact = PlainFact<'project.created' | 'project.changed' | 'project.deleted', ProjectOptions>;

export const PLAIN_PROJECT: ProjectOptions = { quota: {}, constraints: '', maxPriority: 0 };

export const projectFact = (
  type: ProjectFact['type'],
  { id, name, quota, constraints, maxPriority }: Pick<Project, 'id' | 'name' | keyof ProjectOptions>,
): ProjectFact => ({ type, stream: streamOf('project', id), data: { name, quota, constraints, maxPriority } });

export const PROJECT_KIND: EntityKind<Project, ProjectFact> = {
  events: {
    'project.created': 'A project was made',
    'project.changed': 'Its quota, constraints or highest priority changed',
    'project.deleted': 'A project was deleted',
  },
  evolve: evolvePlain,
  newRegistry: () => new Registry((project) => project),
};
