import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { HostAgent } from '#apps/node-agent';
import { RUN_STATES } from '#libs/domain';
import { Metrics, samplesBy, serveMetrics, type Verdict, watchCertificates, watchProcess } from '#libs/metrics';
import type { ListenAddress, Logger } from '#libs/runtime';
import { type Environment, tlsOf, tokenIn } from './variables';

/** `drover up` runs several agents in one process, and they are summed up. */
export function watchAgents(metrics: Metrics, agents: readonly HostAgent[]): void {
  if (agents.length === 0) return;
  const countRuns = (): Record<string, number> => {
    const counts = Object.fromEntries(RUN_STATES.map((state) => [state, 0]));
    for (const agent of agents) for (const state of agent.runStates) counts[state] = (counts[state] ?? 0) + 1;
    return counts;
  };
  metrics.gauge('drover_agent_runs', 'Runs on this machine', () => samplesBy('state', countRuns()), ['state']);
  metrics.gauge('drover_agent_orders_age_seconds', 'Since orders last came, or else since the start', () =>
    agents.reduce((oldest, { ordersAgeMs }) => Math.max(oldest, ordersAgeMs / 1000), 0),
  );
}

export type AgentMetrics = Readonly<{
  serve(logger: Logger): Promise<Readonly<{ stop(): Promise<void> }>>;
  watch(agent: HostAgent): void;
}>;

const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

/** An agent cannot check the cluster's tokens, least of all while it is cut off. So it has one of its own. */
export function prepareAgentMetrics(listen: ListenAddress, env: Environment): AgentMetrics {
  const tls = tlsOf(env, listen, '--metrics-listen');
  const expected = digestOf(tokenIn(env, 'DROVER_METRICS_TOKEN'));
  const judge = ({ headers }: IncomingMessage): Verdict => {
    const [, given = ''] = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '') ?? [];
    return timingSafeEqual(digestOf(given), expected) ? 'admitted' : 'unauthenticated';
  };
  const metrics = new Metrics();
  watchProcess(metrics);
  if (tls) watchCertificates(metrics, tls);
  return {
    serve: (logger) => serveMetrics(metrics, { listen, tls }, judge, logger),
    watch: (agent) => watchAgents(metrics, [agent]),
  };
}
