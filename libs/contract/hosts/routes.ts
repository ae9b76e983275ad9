import type { Route } from '../route';

export const hostRoutes = {
  registerHost: {
    method: 'POST',
    path: '/v1/hosts',
    summary: 'Register a host, and get its join token',
    body: 'RegisterHostRequest',
    response: 'InvitedHostView',
    status: 201,
  },
  listHosts: { method: 'GET', path: '/v1/hosts', summary: 'List hosts', query: 'AtPageQuery', response: 'HostList' },
  getHost: { method: 'GET', path: '/v1/hosts/:ref', summary: 'Show a host', query: 'AtQuery', response: 'HostView' },
  changeHost: {
    method: 'PATCH',
    path: '/v1/hosts/:ref',
    summary: "Change a host's roles, labels, CPU pool or reservation",
    body: 'ChangeHostRequest',
    response: 'HostView',
  },
  removeHost: {
    method: 'DELETE',
    path: '/v1/hosts/:ref',
    summary: 'Remove a host',
    query: 'ForceQuery',
    response: 'HostView',
  },
  inviteHost: {
    method: 'POST',
    path: '/v1/hosts/:ref/join-token',
    summary: 'Give a host a new join token',
    body: 'EmptyRequest',
    response: 'InvitedHostView',
  },
  forecast: {
    method: 'POST',
    path: '/v1/forecast',
    summary: 'Show where guests would go if some hosts died. It changes nothing',
    body: 'ForecastRequest',
    response: 'ForecastView',
  },
  listProtection: {
    method: 'GET',
    path: '/v1/protection',
    summary: 'Show which ha instances would survive a host failure',
    query: 'ProjectListQuery',
    response: 'ProtectionList',
    access: 'viewers',
  },
  join: {
    method: 'POST',
    path: '/v1/join',
    summary: "Trade a join token for the host's name and credentials",
    body: 'JoinRequest',
    response: 'JoinView',
    access: 'anyone',
  },
} as const satisfies Record<string, Route>;
