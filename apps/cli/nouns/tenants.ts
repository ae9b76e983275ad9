import { routes, type TenantView } from '#libs/contract';
import { argument, required } from '../input/inputs';
import { parseRef, parseText } from '../input/values';
import { sheet, table } from '../output/layout';
import { age, moment } from '../output/phrases';
import type { Line } from '../output/text';
import { type Noun, type Verb, verb } from '../verb';

const tenantTable = table<TenantView>({
  NAME: ({ name }) => name,
  AGE: ({ createdAt }) => age(createdAt),
  ID: ({ id }) => id,
});

const tenantSheet = ({ name, constraints, createdAt, id }: TenantView): Line[] =>
  sheet({ Name: name, Constraints: constraints, Created: moment(createdAt), Id: id });

const tenantNoun = (
  name: string,
  example: string,
  listRoute: typeof routes.listProjects | typeof routes.listUsers,
  showRoute: typeof routes.getProject | typeof routes.getUser,
  ...more: readonly Verb[]
): Noun => ({
  name,
  aliases: [`${name}s`],
  summary: `List and show ${name}s`,
  verbs: [
    verb({
      name: 'list',
      summary: listRoute.summary,
      route: listRoute,
      inputs: {},
      examples: [`${name} list`],
      run: async (session) => session.showList(await session.list(listRoute), tenantTable, `No ${name}s.`),
    }),
    verb({
      name: 'show',
      summary: showRoute.summary,
      route: showRoute,
      inputs: { ref: argument(`<${name}>`, 'A name or an id', parseRef) },
      examples: [`${name} show ${example}`],
      run: async (session, target) => session.show(await session.call(showRoute, target), tenantSheet),
    }),
    ...more,
  ],
});

const setProject = verb({
  name: 'set',
  summary: routes.changeProject.summary,
  route: routes.changeProject,
  inputs: {
    ref: argument('<project>', 'A name or an id', parseRef),
    constraints: required('--constraints <text>', "For new units, such as 'mem=1G'; '' clears them", parseText),
  },
  examples: ['project set default --constraints mem=512M'],
  run: async (session, { ref, ...body }) =>
    session.show(await session.call(routes.changeProject, { ref, body }), tenantSheet),
});

export const project = tenantNoun('project', 'default', routes.listProjects, routes.getProject, setProject);

export const user = tenantNoun('user', 'admin', routes.listUsers, routes.getUser);
