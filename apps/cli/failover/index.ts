import { type ForecastView, type MoveView, type ProtectionView, routes, type StrandedView } from '#libs/contract';
import { toned } from '#libs/notation';
import { allProjects, verb } from '../core';
import { rest } from '../core/input';
import { parseRef } from '../core/input/values';
import { type Line, nameIn, table, withProjects } from '../core/output';

type ForecastRow = MoveView | (StrandedView & Readonly<{ fate: Line }>);

const forecastTable = table<ForecastRow>({
  INSTANCE: ({ instance, project }) => nameIn(project, instance),
  FROM: ({ from }) => from,
  TO: (row) => ('to' in row ? toned('good', row.to) : row.fate),
  REASON: (row) => ('reason' in row ? row.reason : null),
});

function forecastLines(view: ForecastView, hosts: readonly string[]): Line[] {
  const rows = [
    ...view.moves,
    ...view.broken.map((row) => Object.assign({ fate: toned('bad', 'broken') }, row)),
    ...view.unprotected.map((row) =>
      Object.assign({ fate: row.replacedBy === null ? toned('faint', 'stays') : toned('busy', 'replaced') }, row),
    ),
  ];
  const loss = hosts.length > 0 ? `the loss of ${hosts.join(', ')}` : 'the loss of any one host';
  return [
    ...(rows.length > 0 ? [...forecastTable(rows), ''] : []),
    view.survives
      ? toned('good', `Every ha instance survives ${loss}.`)
      : toned('bad', `Not every ha instance survives ${loss}.`),
    ...(view.needsOperator === null ? [] : [`Nothing would move until \`drover host fence\`: ${view.needsOperator}.`]),
  ];
}

export const forecast = verb({
  name: 'forecast',
  summary: 'Show where guests would go if hosts failed',
  route: routes.forecast,
  inputs: { hosts: rest('[host...]', 'Hosts that fail together (default: each host in turn)', parseRef) },
  examples: ['host forecast', 'host forecast local-1 local-2'],
  async run(session, body) {
    const view = await session.call(routes.forecast, { body });
    session.show(view, () => forecastLines(view, body.hosts));
  },
});

export const protectionTable = table<ProtectionView>({
  'HA INSTANCE': ({ instance }) => instance,
  HOST: ({ host }) => host,
  FAILOVER: (row) => (row.protected ? toned('good', 'protected') : toned('bad', 'not protected')),
  REASON: ({ reason }) => reason,
});

export const protection = verb({
  name: 'protection',
  route: routes.listProtection,
  inputs: { allProjects },
  examples: ['instance protection', 'instance protection --all-projects'],
  async run(session, query) {
    const view = withProjects(protectionTable, query.allProjects);
    await session.showList(await session.list(routes.listProtection, query), view, 'No instance has ha.');
  },
});
