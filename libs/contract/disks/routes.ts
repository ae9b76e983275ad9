import { members, viewers } from '../route';

export const diskRoutes = {
  createSnapshot: members.post(
    '/v1/instances/:ref/snapshots',
    "Take a snapshot of an instance's disks, and wait for it",
    { query: 'ProjectQuery', body: 'SnapshotRequest', response: 'SnapshotView', status: 201 },
  ),
  listSnapshots: viewers.get('/v1/instances/:ref/snapshots', "List an instance's snapshots", {
    query: 'ProjectPageQuery',
    response: 'SnapshotList',
  }),
  deleteSnapshot: members.delete('/v1/instances/:ref/snapshots/:name', 'Delete a snapshot, and wait for that', {
    query: 'ProjectQuery',
    response: 'SnapshotView',
  }),
  revertSnapshot: members.post(
    '/v1/instances/:ref/snapshots/:name/revert',
    "Put a stopped instance's disks back as they were, and wait for that",
    { query: 'PurgeQuery', body: 'EmptyRequest', response: 'InstanceView' },
  ),
  cloneInstance: members.post('/v1/instances/:ref/clone', 'Make a stopped copy of an instance, and wait for it', {
    query: 'ProjectQuery',
    body: 'CloneRequest',
    response: 'InstanceView',
    status: 201,
  }),
  exportInstance: members.post(
    '/v1/instances/:ref/export',
    'Download a stopped instance, with its disks and user data, as one tar file',
    { query: 'ProjectQuery', body: 'EmptyRequest', response: 'bytes' },
  ),
  importInstance: members.post('/v1/imports', 'Create a stopped instance from an exported file', {
    query: 'ImportQuery',
    body: 'bytes',
    response: 'InstanceView',
    status: 201,
  }),
};
