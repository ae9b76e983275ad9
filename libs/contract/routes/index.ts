import {
  groupActionRoute,
  groupActions,
  hostActionRoute,
  hostActions,
  instanceActionRoute,
  instanceActions,
  unitActionRoute,
  unitActions,
} from '../actions';
import type { Route } from '../route';
import { accessRoutes } from './access';
import { adminRoutes } from './admin';
import { backupRoutes } from './backup';
import { clusterRoutes } from './cluster';
import { diskRoutes } from './disk';
import { groupRoutes } from './group';
import { hostRoutes } from './host';
import { imageRoutes } from './image';
import { instanceRoutes } from './instance';
import { networkRoutes } from './network';
import { pastRoutes } from './past';
import { serviceRoutes } from './service';
import { usageRoutes } from './usage';

export const routes = {
  ...instanceRoutes,
  ...diskRoutes,
  ...groupRoutes,
  ...serviceRoutes,
  ...networkRoutes,
  ...hostRoutes,
  ...imageRoutes,
  ...backupRoutes,
  ...usageRoutes,
  ...accessRoutes,
  ...clusterRoutes,
  ...pastRoutes,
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
