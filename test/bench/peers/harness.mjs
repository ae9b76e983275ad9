// The one driver: every system is timed and checked by this code, through an adapter.
// The second half holds the plumbing that adapters share (processes, ports, HTTP).
import { spawn, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { finished } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';

export const MODES = ['single', 'bulk', 'latency', 'restart'];
export const LOOPBACK = '127.0.0.1';
export const hostName = (i) => `host-${i}`;

const HOST = { cores: 64, memoryMiB: 256 * 1024 };
const WORKLOAD = { cores: 1, memoryMiB: 1024 };
const PER_HOST = Math.floor(Math.min(HOST.cores / WORKLOAD.cores, HOST.memoryMiB / WORKLOAD.memoryMiB));
const LATENCY_SAMPLES = 200;
const LATENCY_GAP_MS = 20; // lets the previous create's follow-up writes finish
const SETTLE_MS = 2000;
const STEP_LIMIT_MS = 120_000; // one request, one wait for readiness, or one gap between placements
const RUN_LIMIT_MS = 900_000;
const TMPFS_MAGIC = 0x01021994;

/** Runs one benchmark on fresh state. Throws unless every placement checks out. */
export async function benchmark(adapter, { mode, hosts, count, concurrency }) {
  if (mode === 'latency') count = LATENCY_SAMPLES;
  if (count + 1 > hosts * PER_HOST) throw new Error(`${count} workloads and one warm-up do not fit ${hosts} hosts`);
  if (fs.statfsSync(os.tmpdir()).type === TMPFS_MAGIC) throw new Error('fsync is free on tmpfs: set TMPDIR to a disk');

  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'peers-'));
  const cleanUp = () => {
    // synchronous, so that it also works while the process exits
    for (const pid of adapter.pids())
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        /* already gone */
      }
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once('exit', cleanUp);
  try {
    return await within(RUN_LIMIT_MS, 'the run', measure(adapter, { dir, mode, hosts, count, concurrency }));
  } finally {
    await within(STEP_LIMIT_MS, 'stop', adapter.stop()).finally(cleanUp);
    process.off('exit', cleanUp);
  }
}

async function measure(adapter, { dir, mode, hosts, count, concurrency }) {
  const result = { system: adapter.name, version: await adapter.version(), mode, hosts, count };
  if (mode === 'single' || mode === 'restart') result.concurrency = concurrency;
  Object.assign(result, { cpus: os.availableParallelism(), loadBefore: round(os.loadavg()[0]) });

  // Not timed: start, add the hosts, and place workload 0 to prove that the scheduler is up.
  await adapter.start({ dir, mode });
  await inParallel(hosts, concurrency, (i) => adapter.addHost(i, HOST));
  const seen = placementLog();
  await adapter.watch(seen.add, seen.fail);
  await Promise.all([adapter.create(0, WORKLOAD), seen.reached(1)]);
  await sleep(SETTLE_MS);

  const cpuBefore = process.cpuUsage();
  if (mode === 'latency') {
    const times = [];
    for (let i = 1; i <= count; i++) {
      const began = performance.now();
      const [ended] = await Promise.all([seen.reached(i + 1), adapter.create(i, WORKLOAD)]);
      times.push(ended - began);
      await sleep(LATENCY_GAP_MS);
    }
    times.sort((a, b) => a - b);
    const percentile = (p) => round(times[Math.ceil((times.length * p) / 100) - 1]);
    Object.assign(result, { p50Ms: percentile(50), p99Ms: percentile(99) });
  } else {
    const began = performance.now();
    const requests =
      mode === 'bulk'
        ? adapter.createBulk(count, WORKLOAD)
        : inParallel(count, concurrency, (i) => adapter.create(i + 1, WORKLOAD));
    const [ended] = await Promise.all([seen.reached(count + 1), requests]);
    const seconds = (ended - began) / 1000;
    Object.assign(result, { seconds: round(seconds), placedPerSecond: round(count / seconds) });
  }
  const { user, system } = process.cpuUsage(cpuBefore);
  result.driverCpuSeconds = round((user + system) / 1e6);
  result.rssMiB = rssMiB(adapter.pids());

  const check = async () => verify(await adapter.assignedHosts(), seen.hostOf, hosts, count + 1);
  result.hostsUsed = await check();

  if (mode === 'restart') {
    await adapter.kill();
    // Poll while start() runs, so that an adapter's own readiness checks are not charged to it.
    const began = performance.now();
    const served = waitFor('the same placements', check).then(() => performance.now());
    const [ended] = await Promise.all([served, adapter.start({ dir, mode })]);
    result.restartSeconds = round((ended - began) / 1000);
  }
  return { ...result, verified: true };
}

/** What the watching client has seen. reached(n) gives the time when the nth placement arrived. */
function placementLog() {
  const hostOf = new Map();
  let waiter, failure;
  const stalled = () => waiter?.reject(new Error(`placement stalled at ${hostOf.size} of ${waiter.n}`));
  const stall = setTimeout(stalled, STEP_LIMIT_MS).unref();
  return {
    hostOf,
    add(workload, host) {
      if (hostOf.has(workload)) return;
      hostOf.set(workload, host);
      stall.refresh();
      if (hostOf.size === waiter?.n) waiter.resolve(performance.now());
    },
    fail(error) {
      failure = error;
      waiter?.reject(error);
    },
    reached: (n) =>
      new Promise((resolve, reject) => {
        waiter = { n, resolve, reject };
        if (failure) reject(failure);
        else if (hostOf.size >= n) resolve(performance.now());
      }),
  };
}

/** Checks stored placements against the watch and host capacity. Returns the number of hosts in use. */
function verify(stored, watched, hosts, expected) {
  const load = new Map(Array.from({ length: hosts }, (_, i) => [hostName(i), 0]));
  const workloads = new Set();
  for (const [workload, host] of stored) {
    if (workloads.has(workload)) throw new Error(`${workload} is placed more than once`);
    if (!load.has(host)) throw new Error(`${workload} is on no known host (${host})`);
    if (watched.get(workload) !== host) throw new Error(`${workload} is on ${host}, seen on ${watched.get(workload)}`);
    if (load.get(host) >= PER_HOST) throw new Error(`${host} is over capacity`);
    workloads.add(workload);
    load.set(host, load.get(host) + 1);
  }
  if (workloads.size !== expected) throw new Error(`${workloads.size} workloads stored, ${expected} expected`);
  return [...load.values()].filter(Boolean).length;
}

/** Nothing, for a process that has ended, as a backend of Postgres may at any time. */
export function readProc(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes(error.code)) return '';
    throw error;
  }
}

function rssMiB(pids) {
  const kiB = (pid) => Number(/VmRSS:\s+(\d+)/.exec(readProc(pid, 'status'))?.[1] ?? 0);
  return Math.round(pids.reduce((sum, pid) => sum + kiB(pid), 0) / 1024);
}

/** Calls task(0) to task(n - 1), `width` at a time. The first failure stops the rest. */
async function inParallel(n, width, task) {
  let next = 0;
  const worker = async () => {
    while (next < n) await task(next++);
  };
  await Promise.all(Array.from({ length: width }, worker)).finally(() => {
    next = n;
  });
}

const round = (x) => Math.round(x * 100) / 100;

// ---- Plumbing for adapters ----

/** Rejects if `promise` has not settled after `ms`. */
function within(ms, what, promise) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(reject, ms, new Error(`${what} took over ${ms} ms`));
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** Retries `probe` until it returns something truthy without throwing. */
export async function waitFor(what, probe, everyMs = 50) {
  const deadline = performance.now() + STEP_LIMIT_MS;
  let reason = 'not ready';
  for (let tries = 0; tries < STEP_LIMIT_MS / everyMs && performance.now() < deadline; tries++) {
    try {
      if (await probe()) return;
    } catch (error) {
      reason = error.message;
    }
    await sleep(everyMs);
  }
  throw new Error(`gave up waiting for ${what}: ${reason}`);
}

export async function freePorts(n) {
  const servers = Array.from({ length: n }, () => net.createServer().listen(0, LOOPBACK));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

// Children get a bare environment, so no proxy, cluster address or credential of the caller leaks in.
const bareEnv = () => ({
  PATH: [process.env.PEER_BIN && path.resolve(process.env.PEER_BIN), process.env.PATH]
    .filter(Boolean)
    .join(path.delimiter),
});

/** Runs a program from PEER_BIN or PATH and returns the first x.y.z that it prints. */
export function programVersion(program, args) {
  try {
    return /\d+\.\d+\.\d+/.exec(execFileSync(program, args, { env: bareEnv(), timeout: 30_000 }))[0];
  } catch (error) {
    throw new Error(`cannot run ${program} from PEER_BIN or PATH: ${error.message}`);
  }
}

/** A set of child processes. One that dies by itself ends the whole run and shows its log. */
export function processGroup() {
  const live = new Set();
  return {
    spawn(dir, program, args) {
      const logFile = path.join(dir, `${path.basename(program)}.log`);
      const log = fs.openSync(logFile, 'a');
      const env = { ...bareEnv(), HOME: dir, TMPDIR: dir };
      const child = spawn(program, args, { cwd: dir, env, stdio: ['ignore', log, log] });
      fs.closeSync(log);
      live.add(child);
      const ended = (why) => {
        live.delete(child);
        if (child.killed) return;
        console.error(`${program} ended early (${why})\n${fs.readFileSync(logFile, 'utf8').slice(-2000)}`);
        process.exit(1); // the driver's exit hook cleans up
      };
      child.once('error', ended).once('exit', (code, signal) => ended(signal ?? code));
    },
    pids: () => [...live].map((child) => child.pid).filter(Boolean),
    kill: () => Promise.all([...live].map((child) => child.kill('SIGKILL') && once(child, 'exit'))),
  };
}

/** A keep-alive JSON client for one loopback port. Giving `ca` turns on TLS. */
export function jsonClient({ port, ca, headers }) {
  const transport = ca ? https : http;
  const agent = new transport.Agent({ keepAlive: true, ca });
  const text = async (response) => Buffer.concat(await response.toArray()).toString();

  async function open(method, url, body, limitMs) {
    const options = { host: LOOPBACK, port, agent, method, path: url };
    options.headers = { 'content-type': 'application/json', ...headers };
    const response = await new Promise((resolve, reject) => {
      const request = transport.request(options, resolve).on('error', reject);
      request.setTimeout(limitMs, () => request.destroy(new Error(`${method} ${url} timed out`)));
      request.end(body && JSON.stringify(body));
    });
    if (response.statusCode < 300) return response;
    throw new Error(`${method} ${url}: ${response.statusCode} ${(await text(response)).slice(0, 300)}`);
  }

  return {
    async request(method, url, body) {
      const response = await open(method, url, body, STEP_LIMIT_MS);
      const reply = await text(response);
      return response.headers['content-type']?.includes('json') ? JSON.parse(reply) : reply;
    },
    /** Follows a stream of JSON lines. Resolves once it is open; calls onEnd(error) once, however it ends. */
    async stream(url, onMessage, onEnd) {
      const input = await open('GET', url, undefined, RUN_LIMIT_MS);
      let partial = '';
      input.setEncoding('utf8').on('data', (chunk) => {
        const lines = chunk.split('\n'); // scan only the new text: one line can be many megabytes
        lines[0] = partial + lines[0];
        partial = lines.pop();
        try {
          for (const line of lines) if (line) onMessage(JSON.parse(line));
        } catch (error) {
          input.destroy(error);
        }
      });
      finished(input, (error) => onEnd(new Error(`${url} ended: ${error?.message ?? 'closed by the server'}`)));
    },
    close: () => agent.destroy(),
  };
}
