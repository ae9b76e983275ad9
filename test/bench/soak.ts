// Runs as many seeds of the simulator as asked. With `--story SEED` it tells what happens in one.
import { parseArgs } from 'node:util';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { z } from 'zod';
import { EVENT_TYPES } from '#libs/domain';
import { Failure, messageOf } from '#libs/runtime';
import { type Options, type Outcome, simulate } from '#libs/simulator';
import { runBenchmark, seconds } from './report';

const USAGE =
  'Usage: npm run soak -- [COUNT] [--from SEED] [--workers N], or npm run soak -- --story SEED; either takes --services and --backups';
const MAX_WORKERS = 256;

const OPTIONS = {
  from: { type: 'string', default: '1' },
  workers: { type: 'string', default: '1' },
  story: { type: 'string' },
  services: { type: 'boolean' },
  backups: { type: 'boolean' },
} as const;

/** What every seed is to have. */
const extrasSchema = z.object({ services: z.boolean().optional(), backups: z.boolean().optional() });
/** A worker takes every `step`th seed. */
const shareSchema = z.object({ from: z.int(), end: z.int(), step: z.int(), extras: extrasSchema });
const resultSchema = z.object({ seed: z.int(), broken: z.string().nullable(), kinds: z.array(z.string()) });

type Share = z.infer<typeof shareSchema>;
type Result = z.infer<typeof resultSchema>;
type Request = Readonly<{ story?: number; count: number; from: number; workers: number; extras: Share['extras'] }>;

function whole(text: string, least = 0, most = Infinity): number {
  if (!/^\d{1,9}$/.test(text) || Number(text) < least || Number(text) > most) throw new Failure(USAGE);
  return Number(text);
}

function parse(args: readonly string[]): Request {
  try {
    const { values, positionals } = parseArgs({ args: [...args], options: OPTIONS, allowPositionals: true });
    return {
      story: values.story === undefined ? undefined : whole(values.story),
      count: whole(positionals.join(' ') || '1000', 1),
      from: whole(values.from),
      workers: whole(values.workers, 1, MAX_WORKERS),
      extras: { services: values.services, backups: values.backups },
    };
  } catch {
    throw new Failure(USAGE);
  }
}

async function soak(args: readonly string[]): Promise<void> {
  const { story, count, from, workers, extras } = parse(args);
  if (story !== undefined) {
    console.log(attempt(story, { ...extras, tell: console.log }).broken ?? 'No promise was broken.');
    return;
  }
  const tally = { seeds: 0, failed: 0, events: 0 };
  const seen = new Map<string, number>();
  const note = ({ seed, broken, kinds }: Result): void => {
    tally.seeds += 1;
    tally.events += kinds.length;
    for (const kind of kinds) seen.set(kind, (seen.get(kind) ?? 0) + 1);
    if (broken === null) return;
    tally.failed += 1;
    console.log(`seed ${seed}: ${broken}`);
  };
  const shares = Array.from({ length: workers }, (_, n) => ({
    from: from + n,
    end: from + count,
    step: workers,
    extras,
  }));
  await Promise.all(shares.map((share) => delegate(share, note)));
  const fences = Object.fromEntries(
    [...seen].flatMap(([kind, n]) => (kind.startsWith('by ') ? [[kind.slice(3), n]] : [])),
  );
  const unreached = Object.keys(EVENT_TYPES).filter(
    (type) =>
      /^(instance|host|group|service|relation|unit|backup|backup-plan|store)\./.test(type) &&
      type !== 'host.fenced' &&
      !seen.has(type),
  );
  console.log(
    JSON.stringify({ from, ...tally, fences, unreached: unreached.sort(), seconds: seconds(performance.now()) }),
  );
  if (tally.failed > 0) throw new Failure('`npm run soak -- --story SEED` tells what happened.');
}

const delegate = (share: Share, note: (result: Result) => void): Promise<unknown> =>
  new Promise((resolve, reject) => {
    // Nearly all that a seed allocates dies young.
    new Worker(__filename, { workerData: share, resourceLimits: { maxYoungGenerationSizeMb: 192 } })
      .on('message', (result) => note(resultSchema.parse(result)))
      .on('error', reject)
      .on('exit', resolve);
  });

function work({ from, end, step, extras }: Share): void {
  for (let seed = from; seed < end; seed += step) {
    const { broken, events } = attempt(seed, extras);
    const kinds = events.map((event) => (event.type === 'host.fenced' ? `by ${event.data.by}` : event.type));
    parentPort?.postMessage({ seed, broken, kinds } satisfies Result);
  }
}

/** Code that throws is a finding too, and must not hide its seed. */
function attempt(seed: number, options?: Options): Outcome {
  try {
    return simulate(seed, options);
  } catch (error) {
    return { broken: `it threw: ${messageOf(error)}`, events: [] };
  }
}

if (isMainThread) runBenchmark(soak);
else work(shareSchema.parse(workerData));
