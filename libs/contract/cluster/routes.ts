import type { Route } from '../route';

export const clusterRoutes = {
  getCluster: {
    method: 'GET',
    path: '/v1/cluster',
    summary: 'Show counts, and what needs attention',
    response: 'ClusterView',
    access: 'users',
  },
  waiveHosts: {
    method: 'POST',
    path: '/v1/admin/waive',
    summary: 'After a restore, go on without the hosts that have not reported',
    body: 'EmptyRequest',
    response: 'ClusterView',
  },
  getSettings: {
    method: 'GET',
    path: '/v1/settings',
    summary: 'Show the settings',
    response: 'SettingsView',
    access: 'users',
  },
  changeSettings: {
    method: 'PATCH',
    path: '/v1/settings',
    summary: 'Change settings',
    body: 'SettingsRequest',
    response: 'SettingsView',
  },
  metrics: {
    method: 'GET',
    path: '/metrics',
    summary: 'Show metrics in Prometheus format',
    response: 'text',
    access: 'accountants',
  },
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
