import { admins, members, viewers } from '../route';

export const instanceRoutes = {
  createInstance: members.post('/v1/instances', 'Create an instance, or several with `count`', {
    query: 'ProjectQuery',
    body: 'CreateInstanceRequest',
    response: ['InstanceView', 'InstanceList'],
    status: 201,
  }),
  listInstances: viewers.get('/v1/instances', 'List instances, oldest to newest', {
    query: 'InstanceListQuery',
    response: 'InstanceList',
  }),
  getInventory: viewers.get('/v1/inventory', 'Show every instance in brief, as of one position', {
    query: 'InventoryQuery',
    response: 'InventoryView',
  }),
  getInstance: viewers.get('/v1/instances/:ref', 'Show an instance, or wait for it to reach a state', {
    query: 'InstanceQuery',
    response: 'InstanceView',
  }),
  changeInstance: members.patch('/v1/instances/:ref', 'Change an instance', {
    query: 'ProjectQuery',
    body: 'ChangeInstanceRequest',
    response: 'InstanceView',
  }),
  destroyInstance: members.delete('/v1/instances/:ref', 'Destroy an instance, and put its disks in the trash', {
    query: 'PurgeQuery',
    response: 'InstanceView',
  }),
  renameInstance: members.post('/v1/instances/:ref/rename', 'Give an instance another name', {
    query: 'ProjectQuery',
    body: 'NameRequest',
    response: 'InstanceView',
  }),
  instanceHistory: viewers.get('/v1/instances/:ref/events', "List an instance's events", {
    query: 'ProjectPageQuery',
    response: 'EventList',
  }),
  explainInstance: viewers.get(
    '/v1/instances/:ref/explain',
    'Say for each host whether the instance fits, and why not',
    { query: 'ExplainQuery', response: 'Explanation' },
  ),
  consoleLog: members.get('/v1/instances/:ref/console-log', "Read the newest of a guest's serial output", {
    query: 'ProjectQuery',
    response: 'text',
  }),
  exec: members.post('/v1/instances/:ref/exec', 'Run a command in a guest', {
    query: 'ProjectQuery',
    body: 'ExecRequest',
    response: 'ExecView',
  }),
  pushFile: members.put('/v1/instances/:ref/files', 'Write a file in a running guest, whole or not at all', {
    query: 'PushQuery',
    body: 'bytes',
    response: 'GuestFileView',
  }),
  pullFile: members.get('/v1/instances/:ref/files', 'Read a file in a running guest', {
    query: 'PullQuery',
    response: 'bytes',
  }),
  monitor: admins.post('/v1/instances/:ref/monitor', "Send a QMP command to a guest's QEMU. This is logged", {
    query: 'ProjectQuery',
    body: 'MonitorRequest',
    response: 'MonitorView',
  }),
  console: members.get('/v1/instances/:ref/console', "Attach to a guest's serial console, over WebSocket", {
    query: 'ProjectQuery',
    response: 'bytes',
  }),
  screen: members.get('/v1/instances/:ref/screen', "Attach a VNC viewer to a guest's screen, over WebSocket", {
    query: 'ScreenQuery',
    response: 'bytes',
  }),
  screenshot: members.get('/v1/instances/:ref/screenshot', "Get a picture of a guest's screen, as a PNG", {
    query: 'ProjectQuery',
    response: 'bytes',
  }),
  keys: members.post('/v1/instances/:ref/keys', "Type text, and press keys, on a guest's keyboard", {
    query: 'ProjectQuery',
    body: 'KeysRequest',
    response: 'KeysView',
  }),
  startMany: members.post('/v1/bulk/start', 'Start every stopped or held instance that matches', {
    query: 'ProjectQuery',
    body: 'BulkRequest',
    response: 'InstanceList',
  }),
  stopMany: members.post('/v1/bulk/stop', 'Stop every instance that matches', {
    query: 'ProjectQuery',
    body: 'BulkStopRequest',
    response: 'InstanceList',
  }),
  destroyMany: members.post('/v1/bulk/destroy', 'Destroy every instance that matches, or none if one is protected', {
    query: 'PurgeQuery',
    body: 'BulkRequest',
    response: 'InstanceList',
  }),
};
