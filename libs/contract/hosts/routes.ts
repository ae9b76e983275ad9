import { admins, anyone, viewers } from '../route';

export const hostRoutes = {
  registerHost: admins.post('/v1/hosts', 'Register a host, and get its join token', {
    body: 'RegisterHostRequest',
    response: 'InvitedHostView',
    status: 201,
  }),
  listHosts: admins.get('/v1/hosts', 'List hosts', { query: 'AtPageQuery', response: 'HostList' }),
  getHost: admins.get('/v1/hosts/:ref', 'Show a host', { query: 'AtQuery', response: 'HostView' }),
  changeHost: admins.patch('/v1/hosts/:ref', "Change a host's roles, labels, CPU pool or reservation", {
    body: 'ChangeHostRequest',
    response: 'HostView',
  }),
  removeHost: admins.delete('/v1/hosts/:ref', 'Remove a host', { query: 'ForceQuery', response: 'HostView' }),
  inviteHost: admins.post('/v1/hosts/:ref/join-token', 'Give a host a new join token', {
    body: 'EmptyRequest',
    response: 'InvitedHostView',
  }),
  forecast: admins.post('/v1/forecast', 'Show where guests would go if some hosts died. It changes nothing', {
    body: 'ForecastRequest',
    response: 'ForecastView',
  }),
  listProtection: viewers.get('/v1/protection', 'Show which ha instances would survive a host failure', {
    query: 'ProjectListQuery',
    response: 'ProtectionList',
  }),
  join: anyone.post('/v1/join', "Trade a join token for the host's name and credentials", {
    body: 'JoinRequest',
    response: 'JoinView',
  }),
};
