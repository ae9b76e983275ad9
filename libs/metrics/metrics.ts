// Every value of a label is a series that is kept for ever. So labels come from fixed lists, but for projects' names.
import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export const METRICS_TYPE: string = Registry.PROMETHEUS_CONTENT_TYPE;

export const SECONDS_BUCKETS: readonly number[] = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10];

export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number];

/** A condition reads as 1 or 0. */
type Reading = number | boolean | readonly Sample[];

export const samplesBy = (label: string, values: Readonly<Record<string, number>>): Sample[] =>
  Object.entries(values).map(([name, value]) => [{ [label]: name }, value]);

/** The metrics of one process. */
export class Metrics {
  private readonly registry = new Registry();

  /** The series in `known` start at 0, since Prometheus sees no increase in one that starts at 1. */
  counter(name: string, help: string, labelNames: readonly string[] = [], known: readonly string[][] = []): Counter {
    const counter = new Counter({ name, help, labelNames, registers: [this.registry] });
    for (const values of known) counter.labels(...values).inc(0);
    return counter;
  }

  histogram(name: string, help: string, buckets = SECONDS_BUCKETS, labelNames: readonly string[] = []): Histogram {
    return new Histogram({ name, help, labelNames, buckets: [...buckets], registers: [this.registry] });
  }

  /** It is read at each scrape, and costs nothing in between. */
  gauge(name: string, help: string, read: () => Reading | Promise<Reading>, labelNames: readonly string[] = []): void {
    const collect = async (): Promise<void> => {
      const reading = await read();
      gauge.reset();
      if (typeof reading !== 'object') gauge.set(Number(reading));
      else for (const [labels, value] of reading) gauge.set(labels, value);
    };
    const gauge: Gauge = new Gauge({ name, help, labelNames, collect, registers: [this.registry] });
  }

  render(): Promise<string> {
    return this.registry.metrics();
  }
}
