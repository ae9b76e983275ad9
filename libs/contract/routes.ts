import {
  groupActionRoute,
  groupActions,
  hostActionRoute,
  hostActions,
  instanceActionRoute,
  instanceActions,
  unitActionRoute,
  unitActions,
} from './actions';
import type { Route } from './route';
import { accessRoutes } from './access/routes';
import { adminRoutes } from './admin/routes';
import { clusterRoutes } from './cluster/routes';
import { diskRoutes } from './disks/routes';
import { eventRoutes } from './events/routes';
import { groupRoutes } from './groups/routes';
import { hostRoutes } from './hosts/routes';
import { imageRoutes } from './images/routes';
import { instanceRoutes } from './instances/routes';
import { networkRoutes } from './networks/routes';
import { historyRoutes } from './history/routes';
import { serviceRoutes } from './services/routes';
import { usageRoutes } from './usage/routes';

export const routes = {
  ...instanceRoutes,
  ...diskRoutes,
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

/** Every route, the actions included, by the name of its operation. */
export const allRoutes: readonly (readonly [string, Route])[] = [
  ...Object.entries(routes),
  ...Object.entries(instanceActions).map(([verb, row]) => [`${verb}Instance`, instanceActionRoute(verb, row)] as const),
  ...Object.entries(groupActions).map(([verb, row]) => [`${verb}Group`, groupActionRoute(verb, row)] as const),
  ...Object.entries(unitActions).map(([verb, row]) => [`${verb}Unit`, unitActionRoute(verb, row)] as const),
  ...Object.entries(hostActions).map(([verb, row]) => [`${verb}Host`, hostActionRoute(verb, row)] as const),
];
