import type { Route } from '../route';

export const historyRoutes = {
  diff: {
    method: 'GET',
    path: '/v1/diff',
    summary: 'List the instances and hosts that differ between two moments',
    query: 'DiffQuery',
    response: 'DiffList',
    access: 'viewers',
  },
  instanceStory: {
    method: 'GET',
    path: '/v1/instances/:ref/why',
    summary: "Tell an instance's story, with who asked and what caused each step",
    query: 'ProjectPageQuery',
    response: 'StoryList',
    access: 'viewers',
  },
} as const satisfies Record<string, Route>;
