// Kubernetes: etcd, kube-apiserver and kube-scheduler, plus the ReplicaSet controller in bulk mode.
// Hosts are Node objects only.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { LOOPBACK, freePorts, hostName, jsonClient, processGroup, programVersion, waitFor } from './harness.mjs';

const PODS = '/api/v1/namespaces/default/pods';
const REPLICA_SETS = '/apis/apps/v1/namespaces/default/replicasets';
const QPS = 10_000; // high enough that client-side rate limits never apply
const MAX_RESUMES = 1000;
const children = processGroup();
const token = randomUUID();
let ports, api, watching;

const flags = (options) => Object.entries(options).map(([name, value]) => `--${name}=${value}`);

function writeConfig(dir) {
  const write = (name, text) => fs.writeFileSync(path.join(dir, name), text);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
  write('tokens.csv', `${token},bench,bench,system:masters\n`); // a group that the server does not throttle
  write(
    'kubeconfig',
    JSON.stringify({
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [
        {
          name: 'bench',
          cluster: { server: `https://${LOOPBACK}:${ports.api}`, 'certificate-authority': 'certs/apiserver.crt' },
        },
      ],
      users: [{ name: 'bench', user: { token } }],
      contexts: [{ name: 'bench', context: { cluster: 'bench', user: 'bench' } }],
      'current-context': 'bench',
    }),
  );
  write(
    'scheduler.json',
    JSON.stringify({
      apiVersion: 'kubescheduler.config.k8s.io/v1',
      kind: 'KubeSchedulerConfiguration',
      clientConnection: { kubeconfig: path.join(dir, 'kubeconfig'), qps: QPS, burst: QPS },
      leaderElection: { leaderElect: false },
    }),
  );
}

async function startEtcd(dir) {
  const [client, peer] = [ports.etcd, ports.peer].map((port) => `http://${LOOPBACK}:${port}`);
  children.spawn(
    dir,
    'etcd',
    flags({
      'data-dir': 'etcd',
      'listen-client-urls': client,
      'advertise-client-urls': client,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    }),
  );
  // Without this wait, a first connection that fails would cost the API server a back-off.
  const etcd = jsonClient({ port: ports.etcd });
  await waitFor('etcd', () => etcd.request('GET', '/version')).finally(etcd.close);
}

async function startApiServer(dir) {
  children.spawn(
    dir,
    'kube-apiserver',
    flags({
      'etcd-servers': `http://${LOOPBACK}:${ports.etcd}`,
      'bind-address': LOOPBACK,
      'advertise-address': LOOPBACK,
      'endpoint-reconciler-type': 'none', // required to advertise a loopback address
      'secure-port': ports.api,
      'cert-dir': 'certs',
      'token-auth-file': 'tokens.csv',
      'anonymous-auth': false,
      'authorization-mode': 'AlwaysAllow', // as Nomad runs without ACLs
      'service-account-issuer': 'bench',
      'service-account-key-file': 'accounts.key',
      'service-account-signing-key-file': 'accounts.key',
      'service-cluster-ip-range': '10.0.0.0/24',
      // No controller runs to create service accounts or to lift the not-ready taint.
      'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
    }),
  );
  // The server writes its self-signed certificate first and the key after it.
  await waitFor('a certificate', () => fs.existsSync(path.join(dir, 'certs/apiserver.key')));
  const ca = fs.readFileSync(path.join(dir, 'certs/apiserver.crt'));
  api ??= jsonClient({ port: ports.api, ca, headers: { authorization: `Bearer ${token}` } });
  await waitFor('kube-apiserver', () => api.request('GET', '/readyz'));
  await waitFor('the default namespace', () => api.request('GET', '/api/v1/namespaces/default'));
}

async function startReplicaSetController(dir) {
  children.spawn(
    dir,
    'kube-controller-manager',
    flags({
      kubeconfig: 'kubeconfig',
      controllers: 'replicaset-controller',
      'kube-api-qps': QPS,
      'kube-api-burst': QPS,
      'leader-elect': false,
      'secure-port': 0,
    }),
  );
  // The controller is up once it has looked at an empty ReplicaSet.
  await createReplicaSet('probe', 0, { cores: 1, memoryMiB: 1 });
  await waitFor(
    'the controller',
    async () => (await api.request('GET', `${REPLICA_SETS}/probe`)).status.observedGeneration,
  );
}

const quantities = ({ cores, memoryMiB }) => ({ cpu: `${cores}`, memory: `${memoryMiB}Mi` });
const podSpec = (size) => ({ containers: [{ name: 'vm', image: 'vm', resources: { requests: quantities(size) } }] });

function createReplicaSet(name, replicas, size) {
  const labels = { set: name };
  return api.request('POST', REPLICA_SETS, {
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec(size) } },
  });
}

export default {
  name: 'kubernetes',
  version: () => `${programVersion('kube-apiserver', ['--version'])} (etcd ${programVersion('etcd', ['--version'])})`,

  async start({ dir, mode }) {
    if (!ports) {
      const [apiPort, etcd, peer] = await freePorts(3);
      ports = { api: apiPort, etcd, peer };
      writeConfig(dir);
    }
    await startEtcd(dir);
    await startApiServer(dir);
    children.spawn(dir, 'kube-scheduler', flags({ config: 'scheduler.json', 'secure-port': 0 }));
    if (mode === 'bulk') await startReplicaSetController(dir);
  },

  async kill() {
    watching = false;
    await children.kill();
    api?.close();
  },
  stop() {
    return this.kill();
  },
  pids: children.pids,

  addHost(i, size) {
    const capacity = { ...quantities(size), pods: '110' };
    return api.request('POST', '/api/v1/nodes', {
      metadata: { name: hostName(i), labels: { 'kubernetes.io/hostname': hostName(i) } },
      status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
    });
  },

  async watch(onPlaced, onError) {
    let version = '0';
    let resumes = 0;
    const onEvent = ({ type, object }) => {
      if (type === 'ERROR') return onError(new Error(`watch: ${object.message}`));
      version = object.metadata.resourceVersion;
      onPlaced(object.metadata.name, object.spec.nodeName);
    };
    // The server closes a watch that falls behind; like any client, resume from the last event.
    const onEnd = (error) => (watching && resumes++ < MAX_RESUMES ? follow().catch(onError) : onError(error));
    // The selector leaves out unbound pods, so each workload costs one event, as with Nomad.
    const follow = () =>
      api.stream(`${PODS}?watch=1&fieldSelector=spec.nodeName!%3D&resourceVersion=${version}`, onEvent, onEnd);
    watching = true;
    await follow();
  },

  create: (i, size) => api.request('POST', PODS, { metadata: { name: `vm-${i}` }, spec: podSpec(size) }),
  createBulk: (n, size) => createReplicaSet('bulk', n, size),

  async assignedHosts() {
    const { items } = await api.request('GET', PODS);
    return items.map((pod) => [pod.metadata.name, pod.spec.nodeName]);
  },
};
