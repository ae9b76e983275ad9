// Reads from a gateway without a break, on a thread of its own so that the benchmark's work is not counted as waiting.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

type Gateway = Readonly<{ url: string; token: string }>;

const PATHS = ['/healthz', '/v1/cluster', '/v1/instances?limit=10', '/v1/hosts?limit=10'];
const PAUSE_MS = 20;

/** Gives how long each read took while `work` went on. */
export async function readsDuring({ url, token }: Gateway, work: () => Promise<void>): Promise<number[]> {
  const worker = new Worker(__filename, { workerData: { url, token } });
  const next = async (): Promise<number[]> => ((await once(worker, 'message')) as [number[]])[0];
  try {
    await next();
    const [waitsMs] = await Promise.all([next(), work().then(() => worker.postMessage('stop'))]);
    return waitsMs;
  } finally {
    await worker.terminate();
  }
}

async function probe({ url, token }: Gateway): Promise<void> {
  const read = async (path: string): Promise<number> => {
    const begun = performance.now();
    const response = await fetch(url + path, { headers: { authorization: `Bearer ${token}` } });
    await response.arrayBuffer();
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    return performance.now() - begun;
  };
  const stopped = new AbortController();
  parentPort?.once('message', () => stopped.abort());
  await read('/healthz');
  parentPort?.postMessage([]);
  const waitsMs: number[] = [];
  do {
    for (const path of PATHS) waitsMs.push(await read(path));
    await sleep(PAUSE_MS);
  } while (!stopped.signal.aborted);
  parentPort?.postMessage(waitsMs);
}

if (!isMainThread) void probe(workerData as Gateway);
