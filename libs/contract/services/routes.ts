import { hosts, members, viewers } from '../route';

export const serviceRoutes = {
  uploadCharm: members.post('/v1/charms', "Upload a .tar.gz or .zip of a charm's folder", {
    query: 'ProjectQuery',
    body: 'bytes',
    response: 'CharmView',
    status: 201,
  }),
  listCharms: viewers.get('/v1/charms', 'List charms', { query: 'ProjectListQuery', response: 'CharmList' }),
  getCharm: viewers.get('/v1/charms/:ref', "Show a charm's endpoints and options", {
    query: 'ProjectQuery',
    response: 'CharmView',
  }),
  deleteCharm: members.delete('/v1/charms/:ref', 'Delete a revision of a charm that nothing uses', {
    query: 'ProjectQuery',
    response: 'CharmView',
  }),
  deploy: members.post('/v1/services', 'Deploy a charm as a service', {
    query: 'ProjectQuery',
    body: 'DeployRequest',
    response: 'ServiceView',
    status: 201,
  }),
  listServices: viewers.get('/v1/services', 'List services, with their units', {
    query: 'ProjectAtPageQuery',
    response: 'ServiceList',
  }),
  getService: viewers.get('/v1/services/:ref', 'Show a service', { query: 'AtQuery', response: 'ServiceView' }),
  changeService: members.patch('/v1/services/:ref', "Change a service's settings, constraints or exposure", {
    query: 'ProjectQuery',
    body: 'ChangeServiceRequest',
    response: 'ServiceView',
  }),
  upgradeService: members.post('/v1/services/:ref/upgrade', "Upgrade a service's charm", {
    query: 'ProjectQuery',
    body: 'UpgradeRequest',
    response: 'ServiceView',
  }),
  removeService: members.delete('/v1/services/:ref', 'Remove a service, with its relations and units', {
    query: 'RemovalQuery',
    response: 'ServiceView',
  }),
  addUnits: members.post('/v1/services/:ref/units', 'Add units to a service', {
    query: 'ProjectQuery',
    body: 'AddUnitsRequest',
    response: 'UnitList',
    status: 201,
  }),
  listUnits: viewers.get('/v1/services/:ref/units', "List a service's units", {
    query: 'ProjectPageQuery',
    response: 'UnitList',
  }),
  getUnit: viewers.get('/v1/services/:ref/units/:name', 'Show a unit', { query: 'ProjectQuery', response: 'UnitView' }),
  unitLog: members.get('/v1/services/:ref/units/:name/log', "Show the output of a unit's hooks", {
    query: 'ProjectQuery',
    response: 'UnitLog',
  }),
  removeUnit: members.delete(
    '/v1/services/:ref/units/:name',
    'Remove a unit, and its instance if that was made for units',
    { query: 'RemovalQuery', response: 'UnitView' },
  ),
  relate: members.post('/v1/relations', 'Relate two services', {
    query: 'ProjectQuery',
    body: 'RelateRequest',
    response: 'RelationView',
    status: 201,
  }),
  listRelations: viewers.get('/v1/relations', 'List relations', {
    query: 'ProjectAtPageQuery',
    response: 'RelationList',
  }),
  getRelation: viewers.get('/v1/relations/:ref', "Show a relation, with its units' settings", {
    query: 'ProjectQuery',
    response: 'RelationDetail',
  }),
  removeRelation: members.delete('/v1/relations/:ref', 'Remove a relation', {
    query: 'ProjectQuery',
    response: 'RelationView',
  }),
  hookContext: hosts.get('/v1/hooks/:ref/:name', "Give a host, as JSON, what a hook's tools can read", {
    response: 'bytes',
  }),
  uploadHookOutput: hosts.put('/v1/hooks/:ref/:name/output', 'Take from a host what a hook printed', {
    body: 'bytes',
    response: 'HookOutputView',
  }),
};
