import { hosts, members, viewers } from '../route';

export const imageRoutes = {
  listImages: viewers.get('/v1/images', 'List images', { query: 'ImageListQuery', response: 'ImageList' }),
  getImage: viewers.get('/v1/images/:ref', 'Show an image', { query: 'ProjectQuery', response: 'ImageView' }),
  uploadImage: members.put('/v1/images/:ref', 'Upload a disk image under this name', {
    query: 'UploadQuery',
    body: 'bytes',
    response: 'ImageView',
  }),
  createImage: members.post('/v1/images', 'Import an image from a URL, or make one from a stopped instance', {
    query: 'ProjectQuery',
    body: 'CreateImageRequest',
    response: 'ImageView',
    status: 201,
  }),
  copyImage: members.post('/v1/images/:ref/copy', 'Copy an image under a new name', {
    query: 'ProjectQuery',
    body: 'CopyImageRequest',
    response: 'ImageView',
    status: 201,
  }),
  changeImage: members.patch('/v1/images/:ref', "Change an image's description, or share it with all projects", {
    query: 'ProjectQuery',
    body: 'ChangeImageRequest',
    response: 'ImageView',
  }),
  deleteImage: members.delete('/v1/images/:ref', 'Delete an image that no instance uses', {
    query: 'ProjectQuery',
    response: 'ImageView',
  }),
  uploadBlob: hosts.post('/v1/blobs', 'Upload a disk that this host was ordered to capture', {
    body: 'bytes',
    response: 'BlobView',
    status: 201,
  }),
  getBlob: hosts.get('/v1/blobs/:ref', "Download an image's bytes by digest", { response: 'bytes' }),
};
