import { routes, type TenantView } from '#libs/contract';
import { argument } from '../input/inputs';
import { parseRef } from '../input/values';
import { sheet, table } from '../output/layout';
import { age, moment } from '../output/phrases';
import type { Line } from '../output/text';
import { type Noun, verb } from '../verb';

const tenantTable = table<TenantView>({
  NAME: ({ name }) => name,
  AGE: ({ createdAt }) => age(createdAt),
  ID: ({ id }) => id,
});

const tenantSheet = ({ name, createdAt, id }: TenantView): Line[] =>
  sheet({ Name: name, Created: moment(createdAt), Id: id });

const tenantNoun = (
  name: string,
  example: string,
  listRoute: typeof routes.listProjects | typeof routes.listUsers,
  showRoute: typeof routes.getProject | typeof routes.getUser,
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
  ],
});

export const project = tenantNoun('project', 'default', routes.listProjects, routes.getProject);

export const user = tenantNoun('user', 'admin', routes.listUsers, routes.getUser);
