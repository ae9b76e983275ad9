import { type AmountsView, type ProjectView, routes } from '#libs/contract';
import { mebibytes, moment, parseSizeMiB, toned } from '#libs/notation';
import { deleted, deleteVerb, listVerb, noun, showVerb, verb } from '../core';
import { argument, option, type Parse, requireAChange } from '../core/input';
import { parseAtLeast, parseRef, parseText } from '../core/input/values';
import { type Line, sheet, table } from '../core/output';

const ref = argument('<project>', "The project's name or id", parseRef);

const limit =
  (parse: Parse<number>): Parse<number | null> =>
  (text) =>
    /^(none)?$/i.test(text) ? null : text === '0' ? 0 : parse(text);

const OPTIONS = {
  instances: option('--instances <count>', 'Limit on instances. Use none to lift any limit', limit(parseAtLeast(0))),
  cores: option('--cores <count>', 'Limit on cores, counting stopped instances too', limit(parseAtLeast(0))),
  memoryMiB: option('--memory <size>', 'Limit on memory, such as 64G', limit(parseSizeMiB)),
  diskMiB: option('--disk <size>', 'Limit on disk, counting each disk at its full size', limit(parseSizeMiB)),
  backups: option('--backups <count>', 'Limit on backups, in all stores', limit(parseAtLeast(0))),
  constraints: option('--constraints <text>', "Defaults for new units, such as 'mem=1G', or '' for none", parseText),
  maxPriority: option('--max-priority <n>', 'Highest priority that members may use (default: 0)', parseAtLeast(0)),
};

const share =
  (resource: keyof AmountsView, show: (amount: number) => string = String) =>
  ({ used: { [resource]: used = 0 }, quota: { [resource]: most } }: ProjectView): Line => {
    if (most === undefined) return show(used);
    const text = `${show(used)} of ${show(most)}`;
    return used >= most ? toned('busy', text) : text;
  };

const instances = share('instances');
const cores = share('cores');
const memory = share('memoryMiB', mebibytes);
const disk = share('diskMiB', mebibytes);
const backups = share('backups');

const projectTable = table<ProjectView>({
  NAME: ({ name }) => name,
  INSTANCES: instances,
  CORES: cores,
  MEMORY: memory,
  DISK: disk,
  BACKUPS: backups,
});

export const quotaFields = (view: ProjectView): Record<string, Line> => ({
  Cores: cores(view),
  Memory: memory(view),
  Disk: disk(view),
  Backups: backups(view),
});

const projectSheet = (view: ProjectView): Line[] =>
  sheet({
    Name: view.name,
    Instances: instances(view),
    ...quotaFields(view),
    Constraints: view.constraints,
    'Highest priority': view.maxPriority,
    Created: moment(view.createdAt),
    Id: view.id,
  });

const create = verb({
  name: 'create',
  route: routes.createProject,
  inputs: { name: argument('<name>', 'Name for the project', parseText), ...OPTIONS },
  examples: ['project create shop --instances 20 --cores 40 --memory 64G'],
  async run(session, { name, constraints, maxPriority, ...quota }) {
    const body = { name, constraints, maxPriority, quota };
    session.show(await session.call(routes.createProject, { body }), projectSheet);
  },
});

const list = listVerb({
  route: routes.listProjects,
  example: 'project list',
  view: projectTable,
  none: 'No projects.',
});

const show = showVerb({ route: routes.getProject, ref, example: 'project show default', view: projectSheet });

const set = verb({
  name: 'set',
  route: routes.changeProject,
  inputs: { ref, ...OPTIONS },
  examples: ['project set shop --cores 80 --instances none', 'project set default --constraints mem=512M'],
  async run(session, { ref: given, constraints, maxPriority, ...quota }) {
    requireAChange({ constraints, maxPriority, ...quota });
    const body = { constraints, maxPriority, quota };
    session.show(await session.call(routes.changeProject, { ref: given, body }), projectSheet);
  },
});

const remove = deleteVerb({ route: routes.deleteProject, ref, example: 'project delete shop', view: deleted });

export const project = noun('project', 'Manage projects and their quotas', [create, list, show, set, remove]);
