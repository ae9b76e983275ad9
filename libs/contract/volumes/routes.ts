import { admins, members, viewers } from '../route';

const ofVolume = { query: 'ProjectQuery', response: 'VolumeView' } as const;

export const volumeRoutes = {
  createVolume: members.post('/v1/volumes', 'Create a volume, or several with `count`', {
    query: 'ProjectQuery',
    body: 'CreateVolumeRequest',
    response: ['VolumeView', 'VolumeList'],
    status: 201,
  }),
  listVolumes: viewers.get('/v1/volumes', 'List volumes, oldest to newest', {
    query: 'VolumeListQuery',
    response: 'VolumeList',
  }),
  getVolume: viewers.get('/v1/volumes/:ref', 'Show a volume', { query: 'PastQuery', response: 'VolumeView' }),
  changeVolume: members.patch('/v1/volumes/:ref', 'Rename, grow, keep or protect a volume', {
    ...ofVolume,
    body: 'ChangeVolumeRequest',
  }),
  destroyVolume: members.delete('/v1/volumes/:ref', 'Put a volume that no instance has in the trash', {
    query: 'PurgeQuery',
    response: 'VolumeView',
  }),
  attachVolume: members.post('/v1/volumes/:ref/attach', 'Give a volume to an instance, and wait for that', {
    ...ofVolume,
    body: 'AttachRequest',
  }),
  detachVolume: members.post('/v1/volumes/:ref/detach', 'Take a volume from its instance, and wait for that', {
    ...ofVolume,
    body: 'EmptyRequest',
  }),
  moveVolume: members.post('/v1/volumes/:ref/move', 'Begin to move a volume to another pool or host', {
    ...ofVolume,
    body: 'MoveVolumeRequest',
  }),
  copyVolume: members.post('/v1/volumes/:ref/copy', 'Copy a volume within its pool, and wait for that', {
    ...ofVolume,
    body: 'NameRequest',
    status: 201,
  }),

  createPool: admins.post('/v1/pools', 'Define a pool', {
    body: 'CreatePoolRequest',
    response: 'PoolView',
    status: 201,
  }),
  listPools: viewers.get('/v1/pools', 'List pools', { query: 'PoolListQuery', response: 'PoolList' }),
  getPool: viewers.get('/v1/pools/:ref', 'Show a pool', { query: 'PoolQuery', response: 'PoolView' }),
  changePool: admins.patch('/v1/pools/:ref', "Change a pool's hosts or overcommit", {
    body: 'ChangePoolRequest',
    response: 'PoolView',
  }),
  deletePool: admins.delete('/v1/pools/:ref', 'Forget a pool that has no volumes', { response: 'PoolView' }),
  listUnownedDisks: admins.get('/v1/pools/:ref/unowned', 'List the disks in a pool that no volume owns', {
    response: 'UnownedDiskList',
  }),
  adoptDisk: admins.post('/v1/pools/:ref/adopt', 'Take in an unowned disk as a volume', {
    ...ofVolume,
    body: 'AdoptDiskRequest',
    status: 201,
  }),
};
