import { admins, viewers } from '../route';

export const networkRoutes = {
  createNetwork: admins.post('/v1/networks', 'Create a network', {
    body: 'CreateNetworkRequest',
    response: 'NetworkView',
    status: 201,
  }),
  listNetworks: viewers.get('/v1/networks', 'List networks', { query: 'PageQuery', response: 'NetworkList' }),
  getNetwork: viewers.get('/v1/networks/:ref', 'Show a network', { response: 'NetworkView' }),
  changeNetwork: admins.patch('/v1/networks/:ref', 'Change a network', {
    body: 'ChangeNetworkRequest',
    response: 'NetworkView',
  }),
  deleteNetwork: admins.delete('/v1/networks/:ref', 'Delete a network that no instance is on', {
    response: 'NetworkView',
  }),
};
