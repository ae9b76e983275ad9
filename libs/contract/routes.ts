import { accessRoutes } from './access/routes';
import * as actions from './actions';
import { adminRoutes } from './admin/routes';
import { backupRoutes } from './backups/routes';
import { clusterRoutes } from './cluster/routes';
import { diskRoutes } from './disks/routes';
import { eventRoutes } from './events/routes';
import { groupRoutes } from './groups/routes';
import { historyRoutes } from './history/routes';
import { hostRoutes } from './hosts/routes';
import { imageRoutes } from './images/routes';
import { importRoutes } from './imports/routes';
import { instanceRoutes } from './instances/routes';
import { jobRoutes } from './jobs/routes';
import { networkRoutes } from './networks/routes';
import type { Route } from './route';
import { serviceRoutes } from './services/routes';
import { trashRoutes } from './trash/routes';
import { usageRoutes } from './usage/routes';
import { volumeRoutes } from './volumes/routes';

export const routes = {
  ...instanceRoutes,
  ...diskRoutes,
  ...importRoutes,
  ...volumeRoutes,
  ...trashRoutes,
  ...backupRoutes,
  ...jobRoutes,
  ...groupRoutes,
  ...serviceRoutes,
  ...networkRoutes,
  ...hostRoutes,
  ...imageRoutes,
  ...usageRoutes,
  ...accessRoutes,
  ...clusterRoutes,
  ...eventRoutes,
  ...historyRoutes,
  ...adminRoutes,
};

const actionRoutes = (
  noun: string,
  table: Readonly<Record<string, actions.Action>>,
  routeOf: (verb: string, action: actions.Action) => Route,
): [string, Route][] => Object.entries(table).map(([verb, action]) => [verb + noun, routeOf(verb, action)]);

/** Every route, the actions included, by the name of its operation. */
export const allRoutes: readonly (readonly [string, Route])[] = [
  ...Object.entries(routes),
  ...actionRoutes('Instance', actions.instanceActions, actions.instanceActionRoute),
  ...actionRoutes('Group', actions.groupActions, actions.groupActionRoute),
  ...actionRoutes('Unit', actions.unitActions, actions.unitActionRoute),
  ...actionRoutes('Host', actions.hostActions, actions.hostActionRoute),
];
