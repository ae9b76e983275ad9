import { members, viewers } from '../route';

export const groupRoutes = {
  commitGroup: members.put('/v1/groups/:ref', "Commit a group's spec, or only see the plan", {
    query: 'CommitQuery',
    body: 'GroupSpecRequest',
    response: 'CommitView',
  }),
  scaleGroup: members.post('/v1/groups/:ref/scale', 'Change the size of a group', {
    query: 'CommitQuery',
    body: 'ScaleRequest',
    response: 'PlannedGroupView',
  }),
  rollbackGroup: members.post('/v1/groups/:ref/rollback', 'Return a group to an earlier spec', {
    query: 'CommitQuery',
    body: 'RollbackRequest',
    response: 'PlannedGroupView',
  }),
  listGroups: viewers.get('/v1/groups', 'List groups', { query: 'GroupListQuery', response: 'GroupList' }),
  getGroup: viewers.get('/v1/groups/:ref', 'Show a group and its members', {
    query: 'GroupQuery',
    response: 'GroupView',
  }),
  listRevisions: viewers.get('/v1/groups/:ref/revisions', "List a group's past specs", {
    query: 'ProjectQuery',
    response: 'RevisionList',
  }),
  destroyGroup: members.delete('/v1/groups/:ref', 'Destroy a group and its members', {
    query: 'DestroyGroupQuery',
    response: 'GroupView',
  }),
};
