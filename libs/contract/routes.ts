import { hostActionRoute, hostActions, instanceActionRoute, instanceActions } from './actions';
import type { Route } from './route';

const instanceRoutes = {
  createInstance: {
    method: 'POST',
    path: '/v1/instances',
    summary: 'Create an instance, or with count many',
    query: 'ProjectQuery',
    body: 'CreateInstanceRequest',
    response: ['InstanceView', 'InstanceList'],
    status: 201,
  },
  listInstances: {
    method: 'GET',
    path: '/v1/instances',
    summary: 'List instances, oldest to newest',
    query: 'InstanceListQuery',
    response: 'InstanceList',
  },
  getInstance: {
    method: 'GET',
    path: '/v1/instances/:ref',
    summary: 'Show an instance, or wait for it to reach a state',
    query: 'InstanceQuery',
    response: 'InstanceView',
  },
  changeInstance: {
    method: 'PATCH',
    path: '/v1/instances/:ref',
    summary: 'Change an instance',
    query: 'ProjectQuery',
    body: 'ChangeInstanceRequest',
    response: 'InstanceView',
  },
  destroyInstance: {
    method: 'DELETE',
    path: '/v1/instances/:ref',
    summary: 'Destroy an instance and its disks',
    query: 'ProjectQuery',
    response: 'InstanceView',
  },
  instanceHistory: {
    method: 'GET',
    path: '/v1/instances/:ref/events',
    summary: "List an instance's events",
    query: 'ProjectPageQuery',
    response: 'EventList',
  },
  explainInstance: {
    method: 'GET',
    path: '/v1/instances/:ref/explain',
    summary: 'Say for each host whether the instance fits, and why not',
    query: 'ProjectQuery',
    response: 'Explanation',
  },
  consoleLog: {
    method: 'GET',
    path: '/v1/instances/:ref/console-log',
    summary: "Read the newest of a guest's serial output",
    query: 'ProjectQuery',
    response: 'text',
  },
  exec: {
    method: 'POST',
    path: '/v1/instances/:ref/exec',
    summary: 'Run a command in a guest',
    query: 'ProjectQuery',
    body: 'ExecRequest',
    response: 'ExecView',
  },
} as const satisfies Record<string, Route>;

const hostRoutes = {
  registerHost: {
    method: 'POST',
    path: '/v1/hosts',
    summary: 'Register a host, and get its join token',
    body: 'RegisterHostRequest',
    response: 'InvitedHostView',
    status: 201,
  },
  listHosts: { method: 'GET', path: '/v1/hosts', summary: 'List hosts', query: 'PageQuery', response: 'HostList' },
  getHost: { method: 'GET', path: '/v1/hosts/:ref', summary: 'Show a host', response: 'HostView' },
  changeHost: {
    method: 'PATCH',
    path: '/v1/hosts/:ref',
    summary: "Change a host's roles, labels or CPU pool",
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
  join: {
    method: 'POST',
    path: '/v1/join',
    summary: "Trade a join token for the host's name and credentials",
    body: 'JoinRequest',
    response: 'JoinView',
    access: 'anyone',
  },
} as const satisfies Record<string, Route>;

const imageRoutes = {
  listImages: {
    method: 'GET',
    path: '/v1/images',
    summary: 'List images',
    query: 'ProjectPageQuery',
    response: 'ImageList',
  },
  getImage: {
    method: 'GET',
    path: '/v1/images/:ref',
    summary: 'Show an image',
    query: 'ProjectQuery',
    response: 'ImageView',
  },
  uploadImage: {
    method: 'PUT',
    path: '/v1/images/:ref',
    summary: 'Upload a qcow2 image under this name',
    query: 'ProjectQuery',
    body: 'bytes',
    response: 'ImageView',
  },
  getBlob: {
    method: 'GET',
    path: '/v1/blobs/:ref',
    summary: "Download an image's bytes by digest",
    response: 'bytes',
    access: 'hosts',
  },
} as const satisfies Record<string, Route>;

const clusterRoutes = {
  getCluster: {
    method: 'GET',
    path: '/v1/cluster',
    summary: 'Show counts, and what needs attention',
    response: 'ClusterView',
  },
  getSettings: { method: 'GET', path: '/v1/settings', summary: 'Show the settings', response: 'SettingsView' },
  changeSettings: {
    method: 'PATCH',
    path: '/v1/settings',
    summary: 'Change settings',
    body: 'SettingsRequest',
    response: 'SettingsView',
  },
  listEvents: {
    method: 'GET',
    path: '/v1/events',
    summary: 'Page through the log',
    query: 'EventsQuery',
    response: 'EventPage',
  },
  listProjects: {
    method: 'GET',
    path: '/v1/projects',
    summary: 'List projects',
    query: 'PageQuery',
    response: 'TenantList',
  },
  getProject: { method: 'GET', path: '/v1/projects/:ref', summary: 'Show a project', response: 'TenantView' },
  listUsers: { method: 'GET', path: '/v1/users', summary: 'List users', query: 'PageQuery', response: 'TenantList' },
  getUser: { method: 'GET', path: '/v1/users/:ref', summary: 'Show a user', response: 'TenantView' },
  health: {
    method: 'GET',
    path: '/healthz',
    summary: 'Answers while the gateway runs',
    response: 'HealthView',
    access: 'anyone',
  },
  readiness: {
    method: 'GET',
    path: '/readyz',
    summary: 'Answers 200 while changes can be made, else 503',
    response: 'HealthView',
    access: 'anyone',
  },
} as const satisfies Record<string, Route>;

export const routes = { ...instanceRoutes, ...hostRoutes, ...imageRoutes, ...clusterRoutes };

/** Every route, the actions included, by the name of its operation. */
export const allRoutes: readonly (readonly [string, Route])[] = [
  ...Object.entries(routes),
  ...Object.entries(instanceActions).map(([verb, row]) => [`${verb}Instance`, instanceActionRoute(verb, row)] as const),
  ...Object.entries(hostActions).map(([verb, row]) => [`${verb}Host`, hostActionRoute(verb, row)] as const),
];
