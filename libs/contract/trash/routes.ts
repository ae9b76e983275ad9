import { members, viewers } from '../route';

export const trashRoutes = {
  listTrash: viewers.get('/v1/trash', 'List what can still be restored', {
    query: 'PastListQuery',
    response: 'TrashList',
  }),
  getTrashEntry: viewers.get('/v1/trash/:ref', 'Show an entry of the trash', {
    query: 'PastQuery',
    response: 'TrashView',
  }),
  restoreFromTrash: members.post('/v1/trash/:ref/restore', 'Bring back an instance, stopped, or a volume', {
    query: 'ProjectQuery',
    body: 'RestoreRequest',
    response: ['InstanceView', 'VolumeView'],
    status: 201,
  }),
  purgeFromTrash: members.delete('/v1/trash/:ref', 'Delete an entry of the trash for good', {
    query: 'ProjectQuery',
    response: 'TrashView',
  }),
  emptyTrash: members.delete('/v1/trash', "Delete all of a project's trash for good", {
    query: 'ProjectQuery',
    response: 'TrashList',
  }),
};
