import type { Route } from '../route';

export const diskRoutes = {
  createSnapshot: {
    method: 'POST',
    path: '/v1/instances/:ref/snapshots',
    summary: "Take a snapshot of an instance's disks, and wait for it",
    query: 'ProjectQuery',
    body: 'SnapshotRequest',
    response: 'SnapshotView',
    status: 201,
  },
  listSnapshots: {
    method: 'GET',
    path: '/v1/instances/:ref/snapshots',
    summary: "List an instance's snapshots",
    query: 'ProjectQuery',
    response: 'SnapshotList',
  },
  deleteSnapshot: {
    method: 'DELETE',
    path: '/v1/instances/:ref/snapshots/:name',
    summary: 'Delete a snapshot, and wait for that',
    query: 'ProjectQuery',
    response: 'SnapshotView',
  },
  revertSnapshot: {
    method: 'POST',
    path: '/v1/instances/:ref/snapshots/:name/revert',
    summary: "Put a stopped instance's disks back as they were, and wait for that",
    query: 'ProjectQuery',
    body: 'EmptyRequest',
    response: 'InstanceView',
  },
  exportInstance: {
    method: 'POST',
    path: '/v1/instances/:ref/export',
    summary: 'Download a stopped instance, with its disks and user data, as one tar file',
    query: 'ProjectQuery',
    body: 'EmptyRequest',
    response: 'bytes',
  },
  importInstance: {
    method: 'POST',
    path: '/v1/imports',
    summary: 'Make a stopped instance from an exported file',
    query: 'ImportQuery',
    body: 'bytes',
    response: 'InstanceView',
    status: 201,
  },
} as const satisfies Record<string, Route>;
