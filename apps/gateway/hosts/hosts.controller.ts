import { Controller, Inject } from '@nestjs/common';
import { pinOf } from '#libs/client';
import {
  decodeJoinToken,
  encodeJoinToken,
  hostActionRoute,
  hostActions,
  type HostList,
  type HostView,
  type InvitedHostView,
  type JoinView,
  routes,
} from '#libs/contract';
import { type Command, findHost } from '#libs/domain';
import { tokenOf } from '../access/authenticate';
import { NatsLogins } from '../access/nats-logins';
import { hashOf, newSecret } from '../access/secrets';
import { longPageOf } from '../http/paging';
import { ApiProblem, orThrow } from '../http/problems';
import { actionOf, changesOf, type Exchange, In, type Input, Serve, ServeActions } from '../http/serve';
import { Commands } from '../shared/commands';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../shared/options';
import { Timeline } from '../shared/timeline';

@Controller()
export class HostsController {
  constructor(
    private readonly commands: Commands,
    private readonly logins: NatsLogins,
    private readonly timeline: Timeline,
    @Inject(GATEWAY_OPTIONS) private readonly options: GatewayOptions,
  ) {}

  @Serve(routes.listHosts)
  list(@In() input: Input<typeof routes.listHosts>): Promise<HostList> {
    return this.timeline.asOf(input, ({ cluster, views }) =>
      longPageOf(cluster.hosts.values(), input.query, (host) => views.host(host)),
    );
  }

  @Serve(routes.getHost)
  show(@In() input: Input<typeof routes.getHost>): Promise<HostView> {
    return this.timeline.asOf(input, ({ cluster, views }) => views.host(orThrow(findHost(cluster, input.ref))));
  }

  @Serve(routes.registerHost)
  register(@In() input: Input<typeof routes.registerHost>): Promise<InvitedHostView> {
    return this.invite(input, (joinHash) => ({ type: 'RegisterHost', ...input.body, joinHash }));
  }

  @Serve(routes.inviteHost)
  inviteAgain(@In() input: Input<typeof routes.inviteHost>): Promise<InvitedHostView> {
    return this.invite(input, (joinHash) => ({ type: 'InviteHost', host: input.ref, joinHash }));
  }

  @Serve(routes.changeHost)
  change(@In() input: Input<typeof routes.changeHost>): Promise<HostView> {
    return this.send(input, { type: 'ChangeHost', host: input.ref, ...changesOf(input) });
  }

  @Serve(routes.removeHost)
  remove(@In() input: Input<typeof routes.removeHost>): Promise<HostView> {
    return this.send(input, { type: 'RemoveHost', host: input.ref, force: input.query.force });
  }

  @ServeActions(hostActions, hostActionRoute)
  act(@In() input: Input<ReturnType<typeof hostActionRoute>>): Promise<HostView> {
    return this.send(input, { ...actionOf(hostActions, input), host: input.ref });
  }

  /** It takes no key: a repeat would hand out credentials without using up a token. */
  @Serve(routes.join)
  async join(@In() input: Input<typeof routes.join>): Promise<JoinView> {
    const invitation = decodeJoinToken(input.body.token);
    if (!invitation) throw new ApiProblem('unauthenticated', 'token: is not a join token', 'token');
    const login = this.logins.newHostLogin();
    if (!login)
      throw new ApiProblem('unavailable', 'this gateway has no DROVER_NATS_KEYS, and so no login to give to hosts');
    const token = tokenOf(invitation.host, newSecret());
    const hashes = {
      joinHash: hashOf(invitation.secret),
      tokenHash: hashOf(token),
      previousHash: input.body.previous && hashOf(input.body.previous),
    };
    const [, previousHost] = /^(\w+)\./.exec(input.body.previous ?? '') ?? [];
    const command = { type: 'JoinHost', host: invitation.host, natsKey: login.key, previousHost, ...hashes } as const;
    const { entity } = await this.commands.submit('host', input, { command, actor: 'node-agent' });
    return { name: entity.name, nats: await login.sign(entity.name), token };
  }

  private send(exchange: Exchange, command: Command): Promise<HostView> {
    return this.commands.show('host', exchange, command, ({ entity }, { views }) => views.host(entity));
  }

  private invite(exchange: Exchange, commandWith: (joinHash: string) => Command): Promise<InvitedHostView> {
    const secret = newSecret();
    const url = this.options.publicUrl ?? `${exchange.request.protocol}://${exchange.request.host}`;
    const { ca } = this.options.tls ?? {};
    return this.commands.show('host', exchange, commandWith(hashOf(secret)), ({ entity, repeated }, { views }) => {
      const joinToken = repeated ? undefined : encodeJoinToken({ url, host: entity.id, secret, pin: ca && pinOf(ca) });
      return Object.assign(views.host(entity), { joinToken });
    });
  }
}
