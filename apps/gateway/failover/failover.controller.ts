import { Controller } from '@nestjs/common';
import { type ForecastView, type ProtectionList, routes } from '#libs/contract';
import {
  allRooms,
  findHost,
  forecast,
  type Forecast,
  Protection,
  type Reason,
  reasonFields,
  risksOf,
} from '#libs/domain';
import { mapYielding } from '#libs/runtime';
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { MonitorReports } from '../shared/monitor-reports';
import { forecastView, worstOf } from './forecast.view';

@Controller()
export class FailoverController {
  constructor(
    private readonly reader: ClusterReader,
    private readonly reports: MonitorReports,
  ) {}

  @Serve(routes.forecast)
  async forecast(@In() { body: { hosts: refs = [] } }: Input<typeof routes.forecast>): Promise<ForecastView> {
    const { cluster } = this.reader;
    const hosts = new Set(refs.map((ref) => orThrow(findHost(cluster, ref, 'hosts'))));
    const outcome = hosts.size > 0 ? forecast(cluster, [...hosts]) : worstOf(await this.forEachHost());
    return forecastView(outcome, this.reports.fencingFault);
  }

  @Serve(routes.listProtection)
  protection(@In() { query }: Input<typeof routes.listProtection>): ProtectionList {
    const { cluster } = this.reader;
    const isListed = this.reader.listed(query);
    const protection = new Protection(cluster);
    return pageOf(
      cluster.instances.values(),
      query,
      (instance) => {
        const host = instance.run?.host ?? null;
        const fence = host === null ? null : this.reports.fenceOf(host);
        const reason: Reason | null =
          fence === null ? (protection.gapIn(instance) ?? this.reports.fencingFault) : { code: 'host-down', fence };
        return {
          instance: instance.spec.name,
          project: instance.project,
          host,
          protected: reason === null,
          ...reasonFields(reason),
        };
      },
      (instance) => isListed(instance) && (instance.spec.ha || instance.run?.guarded === true),
    );
  }

  /** Each forecast may look at every host, so on a large cluster other requests get their turns in between. */
  private forEachHost(): Promise<Omit<Forecast, 'moves'>[]> {
    const { cluster } = this.reader;
    const rooms = allRooms(cluster);
    return mapYielding([...cluster.hosts.values()], (host) => risksOf(cluster, host, rooms));
  }
}
