import { users } from '../route';

export const usageRoutes = {
  getUsage: users.get('/v1/usage', 'Show what was used in a period, and its cost', {
    query: 'UsageQuery',
    response: 'UsageView',
  }),
  getUsageSeries: users.get('/v1/usage/series', 'The same, step by step', {
    query: 'UsageSeriesQuery',
    response: 'UsageSeriesView',
  }),
};
