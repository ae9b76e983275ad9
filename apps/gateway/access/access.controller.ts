import { Controller } from '@nestjs/common';
import {
  type CallerView,
  type NewTokenView,
  type ProjectList,
  type ProjectView,
  readTime,
  routes,
  type TokenList,
  type TokenView,
  type UserList,
  type UserView,
} from '#libs/contract';
import { type Command, findUser, type Project, theOne, type Token } from '#libs/domain';
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { type Addressed, type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { callerView, projectView, tokenView, userView } from './access.view';
import { tokenOf } from './authenticate';
import { confinedProjectOf } from './caller';
import { NatsLogins } from './nats-logins';
import { hashOf, newSecret } from './secrets';

const isVisibleTo =
  ({ request }: Exchange) =>
  ({ id }: Project): boolean =>
    (confinedProjectOf(request.caller)?.id ?? id) === id;

@Controller()
export class AccessController {
  constructor(
    private readonly commands: Commands,
    private readonly logins: NatsLogins,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.whoAmI)
  whoAmI(@In() { request: { caller } }: Input<typeof routes.whoAmI>): CallerView {
    return callerView(caller.token ?? { user: caller.name, role: 'admin', project: null, expiresAt: null });
  }

  @Serve(routes.createProject)
  createProject(@In() input: Input<typeof routes.createProject>): Promise<ProjectView> {
    return this.aboutProject(input, { type: 'CreateProject', request: input.body });
  }

  @Serve(routes.listProjects)
  projects(@In() input: Input<typeof routes.listProjects>): ProjectList {
    const { cluster } = this.reader;
    return pageOf(cluster.projects.values(), input.query, (each) => projectView(cluster, each), isVisibleTo(input));
  }

  @Serve(routes.getProject)
  project(@In() input: Input<typeof routes.getProject>): Promise<ProjectView> {
    return this.timeline.asOf(input, ({ cluster }) => {
      const matches = cluster.projects.matching(input.ref).filter(isVisibleTo(input));
      return projectView(cluster, orThrow(theOne(matches, 'project', input.ref)));
    });
  }

  @Serve(routes.changeProject)
  changeProject(@In() input: Input<typeof routes.changeProject>): Promise<ProjectView> {
    return this.aboutProject(input, { type: 'ChangeProject', project: input.ref, ...input.body });
  }

  @Serve(routes.deleteProject)
  deleteProject(@In() input: Input<typeof routes.deleteProject>): Promise<ProjectView> {
    return this.aboutProject(input, { type: 'DeleteProject', project: input.ref });
  }

  @Serve(routes.createUser)
  createUser(@In() input: Input<typeof routes.createUser>): Promise<UserView> {
    return this.aboutUser(input, { type: 'CreateUser', request: input.body });
  }

  @Serve(routes.listUsers)
  users(@In() { query }: Input<typeof routes.listUsers>): UserList {
    return pageOf(this.reader.cluster.users.values(), query, userView);
  }

  @Serve(routes.getUser)
  user(@In() { ref }: Input<typeof routes.getUser>): UserView {
    return userView(orThrow(findUser(this.reader.cluster, ref)));
  }

  @Serve(routes.changeUser)
  changeUser(@In() input: Input<typeof routes.changeUser>): Promise<UserView> {
    return this.aboutUser(input, { type: 'ChangeUser', user: input.ref, changes: input.body });
  }

  @Serve(routes.deleteUser)
  deleteUser(@In() input: Input<typeof routes.deleteUser>): Promise<UserView> {
    return this.aboutUser(input, { type: 'DeleteUser', user: input.ref });
  }

  @Serve(routes.createToken)
  async createToken(@In() input: Input<typeof routes.createToken>): Promise<NewTokenView> {
    const { user, role, project, description } = input.body;
    const secret = newSecret();
    const askedAt = Date.now();
    const expiresAt = readTime(input.body.expiresAt ?? '', askedAt);
    const login = role === 'accountant' && !project ? this.logins.newReaderLogin() : undefined;
    const minted = { secretHash: hashOf(secret), natsKey: login?.key, askedAt };
    const command = { type: 'CreateToken', user, role, project, expiresAt, description, ...minted } as const;
    const { entity, repeated } = await this.commands.send('token', input, command);
    const secrets = repeated ? {} : { token: tokenOf(entity.id, secret), nats: await login?.sign(entity) };
    return Object.assign(tokenView(entity), secrets);
  }

  @Serve(routes.listTokens)
  tokens(@In() { query }: Input<typeof routes.listTokens>): TokenList {
    const isListed = ({ confirmed }: Token): boolean => (query.confirmed ?? confirmed) === confirmed;
    return pageOf(this.reader.cluster.tokens.values(), query, tokenView, isListed);
  }

  @Serve(routes.confirmToken)
  confirmToken(@In() input: Input<typeof routes.confirmToken>): Promise<TokenView> {
    return this.aboutToken(input, 'ConfirmToken');
  }

  @Serve(routes.revokeToken)
  revokeToken(@In() input: Input<typeof routes.revokeToken>): Promise<TokenView> {
    return this.aboutToken(input, 'RevokeToken');
  }

  private async aboutToken(input: Addressed, type: 'ConfirmToken' | 'RevokeToken'): Promise<TokenView> {
    // Somebody may paste the whole token, and its secret must not be echoed or hashed into the log.
    const [token = ''] = input.ref.split('.');
    return tokenView((await this.commands.send('token', input, { type, token })).entity);
  }

  private aboutProject(exchange: Exchange, command: Command): Promise<ProjectView> {
    return this.commands.show('project', exchange, command, ({ entity }, { cluster }) => projectView(cluster, entity));
  }

  private async aboutUser(exchange: Exchange, command: Command): Promise<UserView> {
    return userView((await this.commands.send('user', exchange, command)).entity);
  }
}
