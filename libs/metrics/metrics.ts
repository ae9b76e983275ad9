// Every value of a label is a series that is kept for ever. So labels come from fixed lists, but for projects' names.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Counter, Gauge, type GaugeConfiguration, Histogram, Registry } from 'prom-client';

export const METRICS_TYPE: string = Registry.PROMETHEUS_CONTENT_TYPE;

export const SECONDS_BUCKETS: readonly number[] = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10];

const SAMPLES_AT_ONCE = 1000;

export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number];

/** A condition reads as 1 or 0. */
type Reading = number | boolean | Iterable<Sample>;

export const samplesBy = (label: string, values: Readonly<Record<string, number>>): Sample[] =>
  Object.entries(values).map(([name, value]) => [{ [label]: name }, value]);

/** The metrics of one process. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly gauges: (() => Promise<string>)[] = [];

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
    this.gauges.push(async () => renderGauge({ name, help, labelNames }, await read()));
  }

  async render(): Promise<string> {
    return (await Promise.all([this.registry.metrics(), ...this.gauges.map((render) => render())])).join('\n');
  }
}

/** A gauge may have several samples for each of 10,000 projects, so it is written in parts, with other work in between. */
async function renderGauge(definition: GaugeConfiguration<string>, reading: Reading): Promise<string> {
  let text = '';
  for (const samples of inParts(typeof reading === 'object' ? reading : [[{}, Number(reading)]])) {
    const registry = new Registry();
    const gauge = new Gauge({ ...definition, registers: [registry] });
    for (const [labels, value] of samples) gauge.set(labels, value);
    const part = await registry.metrics();
    text += text === '' ? part : part.replace(/^(#.*\n)+/, '');
    if (samples.length === SAMPLES_AT_ONCE) await nextTurn();
  }
  return text;
}

/** The last part may be empty. */
function* inParts(samples: Iterable<Sample>): Generator<readonly Sample[]> {
  const part: Sample[] = [];
  for (const sample of samples) if (part.push(sample) === SAMPLES_AT_ONCE) yield part.splice(0);
  yield part;
}
