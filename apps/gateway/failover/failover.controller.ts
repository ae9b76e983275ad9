import { setImmediate as yieldTurn } from 'node:timers/promises';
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
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { MonitorReports } from '../shared/monitor-reports';
import { forecastView, worstOf } from './forecast.view';

const HOSTS_A_TURN = 50;

@Controller()
export class FailoverController {
  constructor(
    private readonly reader: ClusterReader,
    private readonly liveness: MonitorReports,
  ) {}

  @Serve(routes.forecast)
  async forecast(@In() { body: { hosts: refs = [] } }: Input<typeof routes.forecast>): Promise<ForecastView> {
    const { cluster } = this.reader;
    const hosts = new Set(refs.map((ref) => orThrow(findHost(cluster, ref, 'hosts'))));
    const outcome = hosts.size > 0 ? forecast(cluster, [...hosts]) : worstOf(await this.forEachHost());
    return forecastView(outcome, this.liveness.fencingFault);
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
        const fence = host === null ? null : this.liveness.fenceOf(host);
        const reason: Reason | null =
          fence === null ? (protection.gapIn(instance) ?? this.liveness.fencingFault) : { code: 'host-down', fence };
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
  private async forEachHost(): Promise<Omit<Forecast, 'moves'>[]> {
    const { cluster } = this.reader;
    const rooms = allRooms(cluster);
    const forecasts: Omit<Forecast, 'moves'>[] = [];
    for (const host of [...cluster.hosts.values()])
      if (forecasts.push(risksOf(cluster, host, rooms)) % HOSTS_A_TURN === 0) await yieldTurn();
    return forecasts;
  }
}
