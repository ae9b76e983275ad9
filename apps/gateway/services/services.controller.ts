import { Controller } from '@nestjs/common';
import { routes, type ServiceList, type ServiceView } from '#libs/contract';
import { type Cluster, type Command, findService, type Service } from '#libs/domain';
import { maySeeSecrets } from '../access/caller';
import { longPageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { serviceView } from './service.view';

function viewFor({ request }: Exchange, cluster: Cluster, service: Service): ServiceView {
  const view = serviceView(cluster, service);
  return maySeeSecrets(request.caller) ? view : Object.assign(view, { config: {} });
}

@Controller()
export class ServicesController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.deploy)
  deploy(@In() input: Input<typeof routes.deploy>): Promise<ServiceView> {
    return this.send(input, { type: 'DeployService', project: this.reader.project(input.query), request: input.body });
  }

  @Serve(routes.listServices)
  list(@In() input: Input<typeof routes.listServices>): Promise<ServiceList> {
    return this.timeline.asOf(input, async ({ cluster }) => {
      // While a long page is made, a service may change or end, and its charm go.
      const show = ({ id }: Service): ServiceView[] => {
        const service = cluster.services.get(id);
        return service ? [viewFor(input, cluster, service)] : [];
      };
      const isListed = this.reader.listed(input.query, cluster);
      const { items, next } = await longPageOf(cluster.services.values(), input.query, show, isListed);
      return { items: items.flat(), next };
    });
  }

  @Serve(routes.getService)
  show(@In() input: Input<typeof routes.getService>): Promise<ServiceView> {
    return this.timeline.asOf(input, ({ cluster }) => {
      const ref = { project: this.reader.projectIn(cluster, input.query), service: input.ref };
      return viewFor(input, cluster, orThrow(findService(cluster, ref)));
    });
  }

  @Serve(routes.changeService)
  change(@In() input: Input<typeof routes.changeService>): Promise<ServiceView> {
    return this.send(input, { type: 'ChangeService', ...this.reader.serviceRef(input), changes: input.body });
  }

  @Serve(routes.upgradeService)
  upgrade(@In() input: Input<typeof routes.upgradeService>): Promise<ServiceView> {
    return this.send(input, { type: 'UpgradeService', ...this.reader.serviceRef(input), ...input.body });
  }

  @Serve(routes.removeService)
  remove(@In() input: Input<typeof routes.removeService>): Promise<ServiceView> {
    return this.send(input, { type: 'RemoveService', ...this.reader.serviceRef(input), force: input.query.force });
  }

  private send(exchange: Exchange, command: Command): Promise<ServiceView> {
    return this.commands.show('service', exchange, command, ({ entity }, { cluster }) => serviceView(cluster, entity));
  }
}
