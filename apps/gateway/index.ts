import type { AddressInfo } from 'node:net';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { moduleOf, natsTransport, nestLogger, type Platform, provide, type Service } from '#libs/bus';
import { watchCertificates } from '#libs/metrics';
import { codeOf, Failure, formatAddress, type ListenAddress, messageOf } from '#libs/runtime';
import { AccessController } from './access/access.controller';
import { NatsLogins } from './access/nats-logins';
import { TicketsController } from './access/tickets.controller';
import { AdminController } from './admin/admin.controller';
import { DiagnosisController } from './admin/diagnosis.controller';
import { Backups } from './backup/backups';
import { Blobs } from './blobs/blobs';
import { Commands } from './shared/commands';
import { BackupController } from './backup/backup.controller';
import { BulkController } from './instances/bulk.controller';
import { CharmsController } from './services/charms.controller';
import { ClusterController } from './cluster/cluster.controller';
import { ConsoleController } from './console/console.controller';
import { DashboardController } from './dashboard/dashboard.controller';
import { DocsController } from './docs/docs.controller';
import { EventsController } from './events/events.controller';
import { ExportsController } from './exports/exports.controller';
import { FailoverController } from './failover/failover.controller';
import { GroupsController } from './groups/groups.controller';
import { GuestsController } from './instances/guests.controller';
import { HealthController } from './cluster/health.controller';
import { HooksController } from './services/hooks.controller';
import { HostsController } from './hosts/hosts.controller';
import { ImagesController } from './images/images.controller';
import { InstancesController } from './instances/instances.controller';
import { MonitorReportsController } from './shared/monitor-reports.controller';
import { NetworksController } from './networks/networks.controller';
import { RelationsController } from './services/relations.controller';
import { ServicesController } from './services/services.controller';
import { SnapshotsController } from './instances/snapshots.controller';
import { UnitsController } from './services/units.controller';
import { LiveEvents } from './events/live';
import { createAdapter } from './http/adapter';
import { ProblemFilter } from './http/problems';
import { Captures } from './images/captures';
import { ImageMaker } from './images/image-maker';
import { InstanceWaits } from './instances/instance-waits';
import { DiskJobs } from './instances/disk-jobs';
import { MonitorReports } from './shared/monitor-reports';
import { ClusterGauges } from './metrics/cluster-gauges';
import { MetricsController } from './metrics/metrics.controller';
import { countRequests } from './metrics/requests';
import { GATEWAY_OPTIONS, type GatewayOptions } from './shared/options';
import { HistoryController } from './history/history.controller';
import { Timeline } from './shared/timeline';
import { ClusterReader } from './shared/cluster-reader';
import { Statements } from './usage/statements';
import { UsageController } from './usage/usage.controller';
import { Views } from './shared/views';

export { judgeScrape } from './metrics/scrape-access';
export type { GatewayOptions };

const controllers = [
  AccessController,
  AdminController,
  BackupController,
  BulkController,
  CharmsController,
  ClusterController,
  ConsoleController,
  DashboardController,
  DiagnosisController,
  DocsController,
  EventsController,
  ExportsController,
  FailoverController,
  GroupsController,
  GuestsController,
  HealthController,
  HooksController,
  HostsController,
  ImagesController,
  InstancesController,
  MonitorReportsController,
  MetricsController,
  NetworksController,
  HistoryController,
  RelationsController,
  ServicesController,
  SnapshotsController,
  TicketsController,
  UnitsController,
  UsageController,
];

const injectables = [
  Backups,
  Captures,
  Commands,
  ClusterGauges,
  ImageMaker,
  InstanceWaits,
  DiskJobs,
  LiveEvents,
  MonitorReports,
  NatsLogins,
  ClusterReader,
  Statements,
  Timeline,
  Views,
];

export async function startGateway(
  platform: Platform,
  options: GatewayOptions,
): Promise<Service & Readonly<{ url: string }>> {
  const logger = platform.logger.child({ service: 'gateway' });
  const providers = [
    provide(platform),
    provide(await Blobs.open(options.blobsDir, platform.replica, logger)),
    { provide: GATEWAY_OPTIONS, useValue: options },
    ...injectables,
  ];
  const app = await NestFactory.create<NestFastifyApplication>(
    moduleOf({ controllers, providers }),
    createAdapter(platform.replica, options),
    { logger: nestLogger(logger), bodyParser: false, abortOnError: false },
  );
  countRequests(app.getHttpAdapter().getInstance(), platform.metrics);
  if (options.tls) watchCertificates(platform.metrics, options.tls);
  app.useGlobalFilters(new ProblemFilter(logger));
  app.connectMicroservice(natsTransport(platform.nats, 'gateway'));
  await app.startAllMicroservices();
  try {
    await app.init();
    await app.getHttpAdapter().getInstance().listen(options.listen);
  } catch (error) {
    await app.close();
    throw cannotListen(options.listen, error);
  }
  const url = urlOf(app.getHttpServer().address() as AddressInfo, options);
  logger.info({ url }, 'serving');
  return { url, stop: () => app.close() };
}

/** Unless it is told another, an address that a program on this machine can use. */
function urlOf({ address, port }: AddressInfo, { advertise, tls }: GatewayOptions): string {
  const own = { '::': '::1', '0.0.0.0': '127.0.0.1' }[address] ?? address;
  return `${tls ? 'https' : 'http'}://${formatAddress({ host: advertise ?? own, port })}`;
}

function cannotListen(listen: ListenAddress, error: unknown): Failure {
  const cause = codeOf(error) === 'EADDRINUSE' ? 'the port is in use. Choose another, or 0 for any' : messageOf(error);
  return new Failure(`Cannot listen on ${formatAddress(listen)}: ${cause}.`);
}
