import { admins, members, viewers } from '../route';

export const importRoutes = {
  beginImport: members.post('/v1/import-jobs', "Begin to import another platform's machine, or go on with that", {
    query: 'ProjectQuery',
    body: 'BeginImportRequest',
    response: 'ImportView',
    status: 201,
  }),
  getImport: viewers.get('/v1/import-jobs/:ref', 'Show an import, with how much of each file has arrived', {
    query: 'ProjectQuery',
    response: 'ImportView',
  }),
  sendImportFile: members.put('/v1/import-jobs/:ref/files/:name', 'Upload a file of an import, or a part of it', {
    query: 'ImportFileQuery',
    body: 'bytes',
    response: 'ImportView',
  }),
  linkImportFiles: admins.post('/v1/import-jobs/:ref/link', 'Let its host take files that lie on its own machine', {
    query: 'ProjectQuery',
    body: 'LinkFilesRequest',
    response: 'ImportView',
  }),
  previewImport: members.post('/v1/import-plans', 'Show what an import of this machine would make', {
    query: 'ProjectQuery',
    body: 'PreviewImportRequest',
    response: 'ImportPlanView',
  }),
};
