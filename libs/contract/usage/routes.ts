import type { Route } from '../route';

export const usageRoutes = {
  getUsage: {
    method: 'GET',
    path: '/v1/usage',
    summary: 'Show what was used in a period, and its cost',
    query: 'UsageQuery',
    response: 'UsageView',
    access: 'users',
  },
  getUsageSeries: {
    method: 'GET',
    path: '/v1/usage/series',
    summary: 'The same, step by step',
    query: 'UsageSeriesQuery',
    response: 'UsageSeriesView',
    access: 'users',
  },
} as const satisfies Record<string, Route>;
