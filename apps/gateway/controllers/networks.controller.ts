import { Controller } from '@nestjs/common';
import { type NetworkList, type NetworkView, routes } from '#libs/contract';
import { type Command, findNetwork } from '#libs/domain';
import { Changes } from '../changes';
import { orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { pageOf } from '../paging';
import { Reads } from '../reads';
import { networkView } from '../views/plain';

@Controller()
export class NetworksController {
  constructor(
    private readonly changes: Changes,
    private readonly reads: Reads,
  ) {}

  @Serve(routes.listNetworks)
  list(@In() { query }: Input<typeof routes.listNetworks>): NetworkList {
    const { cluster } = this.reads;
    return pageOf(cluster.networks.values(), query, (network) => networkView(cluster, network));
  }

  @Serve(routes.getNetwork)
  show(@In() { ref }: Input<typeof routes.getNetwork>): NetworkView {
    return networkView(this.reads.cluster, orThrow(findNetwork(this.reads.cluster, ref)));
  }

  @Serve(routes.createNetwork)
  create(@In() input: Input<typeof routes.createNetwork>): Promise<NetworkView> {
    return this.send(input, { type: 'CreateNetwork', request: input.body });
  }

  @Serve(routes.changeNetwork)
  change(@In() input: Input<typeof routes.changeNetwork>): Promise<NetworkView> {
    return this.send(input, { type: 'ChangeNetwork', network: input.ref, changes: input.body });
  }

  @Serve(routes.deleteNetwork)
  delete(@In() input: Input<typeof routes.deleteNetwork>): Promise<NetworkView> {
    return this.send(input, { type: 'DeleteNetwork', network: input.ref });
  }

  private async send(exchange: Exchange, command: Command): Promise<NetworkView> {
    return networkView(this.reads.cluster, (await this.changes.send('network', exchange, command)).entity);
  }
}
