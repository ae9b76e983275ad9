import { VERSION } from '#libs/runtime';
import type { Metrics } from './metrics';

/** prom-client's own measure of lag would wake an idle process a hundred times a second. */
const LAG_PERIOD_MS = 250;

/** Gives the function that ends the watch. */
export function watchProcess(metrics: Metrics): () => void {
  metrics.gauge('drover_build_info', 'The version that this process runs', () => [[{ version: VERSION }, 1]], [
    'version',
  ]);
  metrics.gauge('process_start_time_seconds', 'When this process started', () => performance.timeOrigin / 1000);
  metrics.gauge('process_resident_memory_bytes', 'Memory in use', () => process.memoryUsage.rss());
  metrics.gauge('nodejs_heap_size_used_bytes', "Of that, JavaScript's heap", () => process.memoryUsage().heapUsed);
  const cpu = metrics.counter('process_cpu_seconds_total', 'Processor time used');
  const lag = metrics.histogram('drover_event_loop_lag_seconds', 'How late a timer fires');
  let last = { at: performance.now(), cpuSeconds: 0 };
  const timer = setInterval(() => {
    const { user, system } = process.cpuUsage();
    const now = { at: performance.now(), cpuSeconds: (user + system) / 1e6 };
    lag.observe(Math.max(0, now.at - last.at - LAG_PERIOD_MS) / 1000);
    cpu.inc(Math.max(0, now.cpuSeconds - last.cpuSeconds));
    last = now;
  }, LAG_PERIOD_MS).unref();
  return () => clearInterval(timer);
}
