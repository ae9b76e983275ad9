import type { Route } from '../route';

export const historyRoutes = {
  diff: {
    method: 'GET',
    path: '/v1/diff',
    summary: 'Show what changed between two times',
    query: 'DiffQuery',
    response: 'DiffList',
    access: 'viewers',
  },
  instanceStory: {
    method: 'GET',
    path: '/v1/instances/:ref/why',
    summary: 'Explain what happened to an instance, and why',
    query: 'ProjectPageQuery',
    response: 'StoryList',
    access: 'viewers',
  },
} as const satisfies Record<string, Route>;
