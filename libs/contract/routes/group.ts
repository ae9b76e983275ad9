import type { Route } from '../route';

export const groupRoutes = {
  commitGroup: {
    method: 'PUT',
    path: '/v1/groups/:ref',
    summary: "Commit a group's spec, or only see the plan",
    query: 'CommitQuery',
    body: 'GroupSpecRequest',
    response: 'CommitView',
    access: 'members',
  },
  listGroups: {
    method: 'GET',
    path: '/v1/groups',
    summary: 'List groups',
    query: 'GroupListQuery',
    response: 'GroupList',
    access: 'viewers',
  },
  getGroup: {
    method: 'GET',
    path: '/v1/groups/:ref',
    summary: 'Show a group and its members',
    query: 'GroupQuery',
    response: 'GroupView',
    access: 'viewers',
  },
  listRevisions: {
    method: 'GET',
    path: '/v1/groups/:ref/revisions',
    summary: "List a group's past specs",
    query: 'ProjectQuery',
    response: 'RevisionList',
    access: 'viewers',
  },
  destroyGroup: {
    method: 'DELETE',
    path: '/v1/groups/:ref',
    summary: 'Destroy a group and its members',
    query: 'DestroyGroupQuery',
    response: 'GroupView',
    access: 'members',
  },
} as const satisfies Record<string, Route>;
