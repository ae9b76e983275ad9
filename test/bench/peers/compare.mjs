// drover beside Nomad and Kubernetes, with 1,000 hosts and 5,000 instances. docs/reference/benchmarks.md has the method.
import os from 'node:os';
import kubernetes from './kubernetes.mjs';
import nomad from './nomad.mjs';
import { medianResults } from './rounds.mjs';

const PEERS = ['nomad', 'kubernetes'];
const SYSTEMS = ['drover', ...PEERS];
/** `restart` begins as `single` does, and gives its figures too. */
const MODES = ['restart', 'bulk', 'latency'];

const MEASURES = [
  { title: 'One request for each, placed/s', mode: 'restart', key: 'placedPerSecond', isRate: true },
  { title: 'One request for all, placed/s', mode: 'bulk', key: 'placedPerSecond', isRate: true },
  { title: 'Request to placement, p50 ms', mode: 'latency', key: 'p50Ms' },
  { title: 'Request to placement, p99 ms', mode: 'latency', key: 'p99Ms' },
  { title: 'Memory, MiB', mode: 'restart', key: 'rssMiB' },
  { title: 'SIGKILL to serving, s', mode: 'restart', key: 'restartSeconds' },
];

const INSTALL = `Install the peers, and name their folder:
  micromamba create -y -p ~/peers -c conda-forge nomad=1.11.3 kubernetes-server=1.34 etcd
  PEER_BIN=~/peers/bin npm run bench`;

try {
  for (const peer of [nomad, kubernetes]) await peer.version();
} catch (error) {
  console.error(`${error.message}\n${INSTALL}`);
  process.exit(1);
}

const runs = MODES.flatMap((mode) => SYSTEMS.map((name) => [`${name} ${mode}`, ['run.mjs', name, '--mode', mode]]));
const { ceiling, ...results } = medianResults({ ...Object.fromEntries(runs), ceiling: ['ceiling.mjs'] });

function rowOf({ title, mode, key, isRate }) {
  const figureOf = (name) => results[`${name} ${mode}`][key];
  const leads = PEERS.map((peer) =>
    isRate ? figureOf('drover') / figureOf(peer) : figureOf(peer) / figureOf('drover'),
  );
  const figures = Object.fromEntries(SYSTEMS.map((name) => [name, figureOf(name)]));
  return [title, { ...figures, 'times the better peer': Number(Math.min(...leads).toFixed(2)) }];
}

const shareOf = (mode) => Math.round((100 * results[`drover ${mode}`].placedPerSecond) / ceiling.placedPerSecond);

console.log(`${os.availableParallelism()} cores of ${os.cpus()[0].model}, Node.js ${process.versions.node}`);
console.log(SYSTEMS.map((name) => `${name} ${results[`${name} bulk`].version}`).join('; '));
console.table(Object.fromEntries(MEASURES.map(rowOf)));
console.log(
  `The ceiling is ${ceiling.placedPerSecond} placements/s: ${ceiling.insertsPerSecond} bare inserts/s, at ${ceiling.eventsPerPlacement} events each.`,
);
console.log(
  `drover reaches ${shareOf('bulk')}% of it with one request for all, and ${shareOf('restart')}% with one for each.`,
);
