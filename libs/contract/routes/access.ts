import type { Route } from '../route';

export const accessRoutes = {
  whoAmI: { method: 'GET', path: '/v1/whoami', summary: 'Show whose token this is, and what it may do', response: 'CallerView', access: 'users' },
  createProject: { method: 'POST', path: '/v1/projects', summary: 'Create a project', body: 'CreateProjectRequest', response: 'ProjectView', status: 201 },
  listProjects: { method: 'GET', path: '/v1/projects', summary: 'List projects', query: 'PageQuery', response: 'ProjectList', access: 'viewers' },
  getProject: { method: 'GET', path: '/v1/projects/:ref', summary: 'Show a project, with its quota and what it has used', response: 'ProjectView', access: 'viewers' },
  changeProject: { method: 'PATCH', path: '/v1/projects/:ref', summary: "Change a project's quota or constraints", body: 'ChangeProjectRequest', response: 'ProjectView' },
  deleteProject: { method: 'DELETE', path: '/v1/projects/:ref', summary: 'Delete an empty project, and revoke its tokens', response: 'ProjectView' },
  createUser: { method: 'POST', path: '/v1/users', summary: 'Create a user', body: 'CreateUserRequest', response: 'UserView', status: 201 },
  listUsers: { method: 'GET', path: '/v1/users', summary: 'List users', query: 'PageQuery', response: 'UserList' },
  getUser: { method: 'GET', path: '/v1/users/:ref', summary: 'Show a user', response: 'UserView' },
  changeUser: { method: 'PATCH', path: '/v1/users/:ref', summary: 'Describe, disable or enable a user', body: 'ChangeUserRequest', response: 'UserView' },
  deleteUser: { method: 'DELETE', path: '/v1/users/:ref', summary: 'Delete a user, and revoke their tokens', response: 'UserView' },
  createToken: { method: 'POST', path: '/v1/tokens', summary: 'Make a token, which is shown once', body: 'CreateTokenRequest', response: 'NewTokenView', status: 201 },
  listTokens: { method: 'GET', path: '/v1/tokens', summary: 'List tokens, without their secrets', query: 'PageQuery', response: 'TokenList' },
  revokeToken: { method: 'DELETE', path: '/v1/tokens/:ref', summary: 'Revoke a token, and end its open requests', response: 'TokenView' },
} as const satisfies Record<string, Route>;
