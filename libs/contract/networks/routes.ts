import type { Route } from '../route';

export const networkRoutes = {
  createNetwork: {
    method: 'POST',
    path: '/v1/networks',
    summary: 'Create a network',
    body: 'CreateNetworkRequest',
    response: 'NetworkView',
    status: 201,
  },
  listNetworks: {
    method: 'GET',
    path: '/v1/networks',
    summary: 'List networks',
    query: 'PageQuery',
    response: 'NetworkList',
    access: 'viewers',
  },
  getNetwork: {
    method: 'GET',
    path: '/v1/networks/:ref',
    summary: 'Show a network',
    response: 'NetworkView',
    access: 'viewers',
  },
  changeNetwork: {
    method: 'PATCH',
    path: '/v1/networks/:ref',
    summary: 'Change a network',
    body: 'ChangeNetworkRequest',
    response: 'NetworkView',
  },
  deleteNetwork: {
    method: 'DELETE',
    path: '/v1/networks/:ref',
    summary: 'Delete a network that no instance is on',
    response: 'NetworkView',
  },
} as const satisfies Record<string, Route>;
