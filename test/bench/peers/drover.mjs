// drover: `drover up --hosts 0`, through its HTTP API and its agent protocol alone. Hosts are records, as the peers' are:
// each reports once, and the timers that would miss it are set to an hour.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { createParser } from 'eventsource-parser';
import { connect, credsAuthenticator } from 'nats';
import { freePorts, hostName, jsonClient, LOOPBACK, readProc, waitFor } from './harness.mjs';

const DROVER = path.resolve(import.meta.dirname, '../../../bin/drover.js');
const version = /\d+\.\d+\.\d+/.exec(execFileSync(DROVER, ['--version']))[0];
const HOUR_MS = 3_600_000;
const MOST_AT_ONCE = 10_000;

let up, port, api, nats, cluster;

/** `drover up`, nats-server, and every process of Postgres. */
function pids() {
  const parentOf = (pid) => Number(/\) [^Z] (\d+)/.exec(readProc(pid, 'stat'))?.[1]);
  const parents = fs
    .readdirSync('/proc')
    .flatMap((name) => (/^\d+$/.test(name) ? [[Number(name), parentOf(name)]] : []));
  const treeOf = (root) => [root, ...parents.flatMap(([pid, parent]) => (parent === root ? treeOf(pid) : []))];
  return up ? treeOf(up.pid) : [];
}

async function launch(dir) {
  const folder = path.join(dir, 'cluster');
  const args = ['up', '--hosts', '0', '--dir', folder, '--listen', `${LOOPBACK}:${port}`];
  const child = (up = spawn(DROVER, args, { stdio: ['ignore', 'pipe', 'inherit'] }));
  let said = '';
  await new Promise((resolve, reject) => {
    child.stdout.on('data', (text) => (said += text).includes('drover is ready') && resolve());
    child.once('exit', (status) => reject(new Error(`drover up ended with ${status}`)));
  });
  return JSON.parse(fs.readFileSync(path.join(folder, 'cluster.json'), 'utf8'));
}

export const create = (name, size, count) =>
  api.request('POST', '/v1/instances', { name, driver: 'sim', count, ...size });

export default {
  name: 'drover',
  version: () => version,

  async start({ dir }) {
    port ??= (await freePorts(1))[0];
    cluster = await launch(dir);
    if (api) return;
    api = jsonClient({ port, headers: { authorization: `Bearer ${cluster.token}` } });
    await api.request('PATCH', '/v1/settings', { hostTimeoutMs: HOUR_MS, startTimeoutMs: HOUR_MS });
    const authenticator = credsAuthenticator(fs.readFileSync(cluster.nats.credsFile));
    nats = await connect({ servers: cluster.nats.url, authenticator, reconnect: false });
  },

  async kill() {
    if (!up) return;
    const doomed = pids();
    const ended = up.exitCode === null && up.signalCode === null && once(up, 'exit');
    up = undefined;
    for (const pid of doomed) if (readProc(pid, 'stat')) process.kill(pid, 'SIGKILL');
    await ended;
    await waitFor('every process to end', () => doomed.every((pid) => !/\) [^Z] /.test(readProc(pid, 'stat'))), 5);
    await nats?.close();
    api?.close();
  },
  stop() {
    return this.kill();
  },
  pids,
  databaseUrl: () => cluster.databaseUrl,

  async addHost(i, size) {
    const name = hostName(i);
    await api.request('POST', '/v1/hosts', { name });
    const heartbeat = { protocol: 1, version, boot: name, seq: 1, seen: null, ...size, drivers: ['sim'], runs: [] };
    nats.publish(`drover.heartbeat.${name}`, JSON.stringify(heartbeat));
    await waitFor(name, async () => (await api.request('GET', `/v1/hosts/${name}`)).state === 'up');
  },

  async watch(onPlaced, onError) {
    const { position } = await api.request('GET', '/v1/cluster');
    const headers = { authorization: `Bearer ${cluster.token}`, accept: 'text/event-stream' };
    const url = `${cluster.url}/v1/events?type=drover.instance.placed&after=${position}`;
    const [stream] = await once(http.get(url, { headers }), 'response');
    if (stream.statusCode !== 200) throw new Error(`${url}: ${stream.statusCode}`);
    const parser = createParser({
      onEvent(event) {
        const { name, host } = JSON.parse(event.data).data;
        onPlaced(name, host);
      },
    });
    stream.setEncoding('utf8').on('data', (text) => parser.feed(text));
    stream.on('error', onError).on('end', () => onError(new Error('the stream of events ended')));
  },

  create: (i, size) => create(`vm-${i}`, size),

  async createBulk(n, size) {
    for (let made = 0; made < n; made += MOST_AT_ONCE)
      await create(`bulk${made}`, size, Math.min(MOST_AT_ONCE, n - made));
  },

  async assignedHosts() {
    const pairs = [];
    for (let after = 0; after !== null;) {
      const { items, next } = await api.request('GET', `/v1/instances?limit=${MOST_AT_ONCE}&after=${after}`);
      pairs.push(...items.map(({ name, host }) => [name, host]));
      after = next;
    }
    return pairs;
  },
};
