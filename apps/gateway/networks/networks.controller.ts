import { Controller } from '@nestjs/common';
import { type NetworkList, type NetworkView, routes } from '#libs/contract';
import { type Command, isGivenTo, type Network, theOne } from '#libs/domain';
import { confinedProjectOf } from '../access/caller';
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { networkView } from './network.view';

const isVisibleTo =
  ({ request }: Exchange) =>
  (network: Network): boolean => {
    const own = confinedProjectOf(request.caller);
    return !own || isGivenTo(network, own.name);
  };

@Controller()
export class NetworksController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.listNetworks)
  list(@In() input: Input<typeof routes.listNetworks>): NetworkList {
    const show = (network: Network): NetworkView => this.viewFor(input, network);
    return pageOf(this.reader.cluster.networks.values(), input.query, show, isVisibleTo(input));
  }

  @Serve(routes.getNetwork)
  show(@In() input: Input<typeof routes.getNetwork>): NetworkView {
    const matches = this.reader.cluster.networks.matching(input.ref).filter(isVisibleTo(input));
    return this.viewFor(input, orThrow(theOne(matches, 'network', input.ref)));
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

  /** One project is told nothing of the others on it. */
  private viewFor({ request }: Exchange, network: Network): NetworkView {
    const own = confinedProjectOf(request.caller);
    const view = networkView(this.reader.cluster, network);
    if (!own) return view;
    const nics = this.reader.cluster.instances.nicsOn(network.name, own.name);
    return Object.assign(view, { projects: network.projects && [own.name], nics });
  }

  private send(exchange: Exchange, command: Command): Promise<NetworkView> {
    return this.commands.show('network', exchange, command, ({ entity }, { cluster }) => networkView(cluster, entity));
  }
}
