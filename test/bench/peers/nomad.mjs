// Nomad: one real server (Raft on disk, no -dev, no client). Hosts are node records only.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { LOOPBACK, freePorts, hostName, jsonClient, processGroup, programVersion, waitFor } from './harness.mjs';

const MHZ_PER_CORE = 1000; // Nomad shares out CPU in MHz
const children = processGroup();
let ports, api, version;

const config = (dir) => `
data_dir             = ${JSON.stringify(path.join(dir, 'data'))}
bind_addr            = "${LOOPBACK}"
log_level            = "ERROR"
disable_update_check = true
ports {
  http = ${ports.http}
  rpc  = ${ports.rpc}
  serf = ${ports.serf}
}
advertise {
  http = "${LOOPBACK}"
  rpc  = "${LOOPBACK}"
  serf = "${LOOPBACK}"
}
# All load comes from one address.
limits {
  http_max_conns_per_client = 0
  rpc_max_conns_per_client  = 0
}
server {
  enabled          = true
  bootstrap_expect = 1
  # The simulated hosts never send a heartbeat.
  min_heartbeat_ttl      = "1h"
  failover_heartbeat_ttl = "1h"
  # Do not drop a watcher that falls briefly behind.
  event_buffer_size = 1000
}
# The address is a socket that does not exist, so a Consul on this machine is never contacted.
consul {
  address          = ${JSON.stringify(`unix://${path.join(dir, 'no-consul')}`)}
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
`;

/** Minimal MessagePack encoder: booleans, unsigned 32-bit integers, strings, arrays and maps. */
function pack(value) {
  const head = (tag, n) => Buffer.from([tag, n >>> 24, n >>> 16, n >>> 8, n]);
  if (typeof value === 'boolean') return Buffer.from([value ? 0xc3 : 0xc2]);
  if (typeof value === 'number') return head(0xce, value);
  if (typeof value === 'string') return Buffer.concat([head(0xdb, Buffer.byteLength(value)), Buffer.from(value)]);
  if (Array.isArray(value)) return Buffer.concat([head(0xdd, value.length), ...value.map(pack)]);
  const entries = Object.entries(value);
  return Buffer.concat([head(0xdf, entries.length), ...entries.flat().map(pack)]);
}

/** One RPC on its own connection. Of the reply, only the header's Error string is read. */
function rpc(method, body) {
  return new Promise((resolve, reject) => {
    const socket = net.connect(ports.rpc, LOOPBACK);
    let reply = '';
    socket.setEncoding('latin1').setTimeout(60_000, () => socket.destroy());
    socket.on('error', reject).on('close', () => reject(new Error(`${method}: ${reply.slice(0, 300) || 'no reply'}`)));
    socket.on('data', (chunk) => {
      reply += chunk;
      const error = /\xa5Error([^])/.exec(reply);
      if (error?.[1] === '\xa0') resolve(); // the empty string
      if (error) socket.destroy();
    });
    // The first byte selects Nomad's plain RPC protocol.
    socket.write(Buffer.concat([Buffer.from([1]), pack({ ServiceMethod: method, Seq: 1 }), pack(body)]));
  });
}

function submit(id, count, { cores, memoryMiB }) {
  const task = {
    Name: 'vm',
    Driver: 'exec',
    Config: { command: 'true' },
    Resources: { CPU: cores * MHZ_PER_CORE, MemoryMB: memoryMiB },
  };
  // MaxParallel 0 turns off deployments: rollout tracking is extra work, not placement.
  const group = { Name: 'vm', Count: count, Update: { MaxParallel: 0 }, Tasks: [task] };
  return api.request('POST', '/v1/jobs', {
    Job: { ID: id, Type: 'service', Datacenters: ['dc1'], TaskGroups: [group] },
  });
}

export default {
  name: 'nomad',
  version: () => (version ??= programVersion('nomad', ['version'])),

  async start({ dir }) {
    if (!ports) {
      const [http, rpc, serf] = await freePorts(3);
      ports = { http, rpc, serf };
      api = jsonClient({ port: http });
      fs.writeFileSync(path.join(dir, 'server.hcl'), config(dir));
    }
    children.spawn(dir, 'nomad', ['agent', '-config', path.join(dir, 'server.hcl')]);
    // Placing needs a leader and the key that signs workload identities.
    await waitFor('Nomad', async () => (await api.request('GET', '/.well-known/jwks.json')).keys.length);
  },

  async kill() {
    await children.kill();
    api?.close();
  },
  stop() {
    return this.kill();
  },
  pids: children.pids,

  // The HTTP API cannot register a node, so this makes the RPC that a client would.
  async addHost(i, { cores, memoryMiB }) {
    const id = randomUUID();
    await rpc('Node.Register', {
      Region: 'global',
      Node: {
        ID: id,
        SecretID: randomUUID(),
        Name: hostName(i),
        Datacenter: 'dc1',
        NodePool: 'default',
        Status: 'ready',
        Attributes: { 'kernel.name': 'linux', 'nomad.version': this.version() },
        Drivers: { exec: { Detected: true, Healthy: true } },
        NodeResources: {
          Cpu: {
            CpuShares: cores * MHZ_PER_CORE,
            TotalCpuCores: cores,
            ReservableCpuCores: Array.from({ length: cores }, (_, core) => core),
          },
          Memory: { MemoryMB: memoryMiB },
          Disk: { DiskMB: 1024 * 1024 },
          Networks: [{ Mode: 'host' }], // the scheduler skips a node without one
        },
      },
    });
    const { Status } = await api.request('GET', `/v1/node/${id}`);
    if (Status !== 'ready') throw new Error(`${hostName(i)} is ${Status}`);
  },

  watch: (onPlaced, onError) =>
    api.stream(
      '/v1/event/stream?topic=Allocation',
      ({ Events }) => {
        for (const {
          Payload: { Allocation },
        } of Events ?? [])
          onPlaced(Allocation.Name, Allocation.NodeName);
      },
      onError,
    ),

  create: (i, size) => submit(`vm-${i}`, 1, size),
  createBulk: (n, size) => submit('bulk', n, size),

  async assignedHosts() {
    const allocations = await api.request('GET', '/v1/allocations?task_states=false');
    return allocations.filter((a) => a.DesiredStatus === 'run').map((a) => [a.Name, a.NodeName]);
  },
};
