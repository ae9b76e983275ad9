import { admins, anyone, users, viewers } from '../route';

export const accessRoutes = {
  whoAmI: users.get('/v1/whoami', 'Show your user, role and project', { response: 'CallerView' }),
  createTicket: users.post(
    '/v1/tickets',
    "Make a ticket that stands for the caller's token for five minutes, for a link",
    { response: 'TicketView' },
  ),
  redeemTicket: anyone.post('/v1/tickets/redeem', 'Trade a ticket for its token', {
    body: 'TicketRequest',
    response: 'RedeemedView',
  }),
  createProject: admins.post('/v1/projects', 'Create a project', {
    body: 'CreateProjectRequest',
    response: 'ProjectView',
    status: 201,
  }),
  listProjects: viewers.get('/v1/projects', 'List projects', { query: 'PageQuery', response: 'ProjectList' }),
  getProject: viewers.get('/v1/projects/:ref', 'Show a project, with its quota and usage', {
    query: 'AtQuery',
    response: 'ProjectView',
  }),
  changeProject: admins.patch('/v1/projects/:ref', "Change a project's quota, constraints or highest priority", {
    body: 'ChangeProjectRequest',
    response: 'ProjectView',
  }),
  deleteProject: admins.delete('/v1/projects/:ref', 'Delete an empty project, and revoke its tokens', {
    response: 'ProjectView',
  }),
  createUser: admins.post('/v1/users', 'Create a user', {
    body: 'CreateUserRequest',
    response: 'UserView',
    status: 201,
  }),
  listUsers: admins.get('/v1/users', 'List users', { query: 'PageQuery', response: 'UserList' }),
  getUser: admins.get('/v1/users/:ref', 'Show a user', { response: 'UserView' }),
  changeUser: admins.patch('/v1/users/:ref', 'Disable or enable a user, or change the description', {
    body: 'ChangeUserRequest',
    response: 'UserView',
  }),
  deleteUser: admins.delete('/v1/users/:ref', 'Delete a user, and revoke their tokens', { response: 'UserView' }),
  createToken: admins.post('/v1/tokens', 'Create a token. It is shown only once', {
    body: 'CreateTokenRequest',
    response: 'NewTokenView',
    status: 201,
  }),
  listTokens: admins.get('/v1/tokens', 'List tokens, without their secrets', {
    query: 'TokenListQuery',
    response: 'TokenList',
  }),
  confirmToken: admins.post('/v1/tokens/:ref/confirm', 'After a restore, let a token work again', {
    body: 'EmptyRequest',
    response: 'TokenView',
  }),
  revokeToken: admins.delete('/v1/tokens/:ref', 'Revoke a token, and end its open requests', { response: 'TokenView' }),
};
