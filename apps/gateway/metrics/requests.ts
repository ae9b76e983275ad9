import type { FastifyInstance } from 'fastify';
import { type Metrics, SECONDS_BUCKETS } from '#libs/metrics';

/** By the contract's routes, never by what the caller sent. */
export function countRequests(fastify: FastifyInstance, metrics: Metrics): void {
  const requests = metrics.counter('drover_gateway_requests_total', 'Requests answered', ['route', 'status']);
  const seconds = metrics.histogram(
    'drover_gateway_request_seconds',
    'From a request to the end of its answer, any wait that it asked for included',
    SECONDS_BUCKETS,
    ['route'],
  );
  fastify.addHook('onResponse', ({ route: known }, reply, done) => {
    const route = known ? `${known.method} ${known.path}` : 'other';
    requests.inc({ route, status: reply.statusCode });
    seconds.observe({ route }, reply.elapsedTime / 1000);
    done();
  });
}
