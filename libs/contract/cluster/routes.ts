import { accountants, admins, anyone, users } from '../route';

export const clusterRoutes = {
  getCluster: users.get('/v1/cluster', 'Show counts, and what needs attention', { response: 'ClusterView' }),
  waiveHosts: admins.post('/v1/admin/waive', 'After a restore, go on without the hosts that have not reported', {
    body: 'EmptyRequest',
    response: 'ClusterView',
  }),
  getSettings: users.get('/v1/settings', 'Show the settings', { response: 'SettingsView' }),
  changeSettings: admins.patch('/v1/settings', 'Change settings', {
    body: 'SettingsRequest',
    response: 'SettingsView',
  }),
  metrics: accountants.get('/metrics', 'Show metrics in Prometheus format', { response: 'text' }),
  health: anyone.get('/healthz', 'Answers while the gateway runs', { response: 'HealthView' }),
  readiness: anyone.get('/readyz', 'Answers 200 while changes can be made, else 503', { response: 'HealthView' }),
};
