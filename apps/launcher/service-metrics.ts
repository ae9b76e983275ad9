import { judgeScrape } from '#apps/gateway';
import type { Platform, Service } from '#libs/bus';
import { type MetricsAddress, serveMetrics, watchCertificates } from '#libs/metrics';
import { LISTEN_FORM, readListenAddress } from '#libs/runtime';
import { type Environment, setting, tlsOf, tokenIn } from './variables';

/** The cluster's own admin token is not in the log, so only a process that is given it can accept it. */
export type ServiceMetricsOptions = MetricsAddress & Readonly<{ adminToken: string | undefined }>;

export function readServiceMetrics(env: Environment): ServiceMetricsOptions | undefined {
  if (!env.DROVER_METRICS_LISTEN) return undefined;
  const listen = setting(env, 'DROVER_METRICS_LISTEN', LISTEN_FORM, readListenAddress);
  const adminToken = env.DROVER_ADMIN_TOKEN ? tokenIn(env, 'DROVER_ADMIN_TOKEN') : undefined;
  return { listen, tls: tlsOf(env, listen, 'DROVER_METRICS_LISTEN'), adminToken };
}

export function startServiceMetrics(
  { metrics, replica, logger }: Platform,
  { adminToken, ...address }: ServiceMetricsOptions,
  hasGateway: boolean,
): Promise<Service> {
  // A gateway shows the same certificate, and watches it already.
  if (address.tls && !hasGateway) watchCertificates(metrics, address.tls);
  return serveMetrics(metrics, address, (request) => judgeScrape(request, replica.cluster, adminToken), logger);
}
