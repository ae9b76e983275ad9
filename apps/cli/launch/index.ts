// The verbs that run drover itself. The launcher brings in every service, so it is loaded only when one of them runs.
import { resolve } from 'node:path';
import { parseSizeMiB, UsageError } from '#libs/notation';
import { agentDir, clusterDir, isSwitchedOn, type Session, variable, verb } from '../core';
import { flag, mapped, option, optionOr, repeated, rest } from '../core/input';
import { passedOn } from '../core/input/pass-on';
import { readToken } from '../core/input/token';
import * as read from '../core/input/values';
import { PURPOSES } from '../doctor/finding';

const SERVICES = [
  'cluster-manager',
  'gateway',
  'scheduler',
  'host-monitor',
  'orchestrator',
  'accounting-sink',
  'backup-worker',
] as const;

const isolateGuests = mapped(
  flag('--isolate-guests', 'Give guests no route to the outside. Same as DROVER_ISOLATE_GUESTS=1'),
  (given) => given || isSwitchedOn(process.env, 'DROVER_ISOLATE_GUESTS'),
);

const qemuUser = option(
  '--qemu-user <user>',
  'User to run QEMU as, when drover runs as root (default: drover-qemu, or else nobody)',
  read.parseText,
);

const sayTo =
  ({ terminal }: Session) =>
  (text: string): void =>
    terminal.print(text.split('\n'));

export const up = verb({
  name: 'up',
  summary: 'Run a whole cluster on this machine',
  details: 'It runs until Ctrl-C. Use `drover down` to shut down the guests too.',
  inputs: {
    listen: optionOr(
      '127.0.0.1:7470',
      '--listen <address>',
      'Address of the API and the dashboard. Port 0 picks a free port',
      read.parseListen,
    ),
    advertise: option('--advertise <name>', 'Name or address that other machines connect to', read.parseHostName),
    tls: flag('--tls', 'Use TLS for HTTP and NATS, with certificates that drover makes'),
    tlsCert: option('--tls-cert <file>', 'Use TLS with your own certificate, in PEM', read.parseAbsolutePath),
    tlsKey: option('--tls-key <file>', 'Private key for --tls-cert', read.parseAbsolutePath),
    tlsCa: option(
      '--tls-ca <file>',
      'Certificate authority of --tls-cert, if your hosts do not already trust it',
      read.parseAbsolutePath,
    ),
    insecure: flag('--insecure', 'Allow other machines to connect without TLS'),
    hosts: optionOr('2', '--hosts <n>', 'Number of QEMU hosts to start on this machine', read.parseAtLeast(0)),
    simHosts: optionOr('0', '--sim-hosts <n>', 'Number of simulated hosts to start', read.parseAtLeast(0)),
    simCores: optionOr('64', '--sim-cores <n>', 'Cores of each simulated host', read.parseAtLeast(1)),
    simMemoryMiB: optionOr('256G', '--sim-memory <size>', 'Memory of each simulated host', parseSizeMiB),
    powerOffCommand: option(
      '--power-off-command <program>',
      "Program that powers off a silent host. It gets the host's name, and must exit 0 only once the host is off",
      read.parseProgram,
    ),
    isolateGuests,
    qemuUser,
  },
  examples: [
    'up',
    'up --listen 0.0.0.0:7470 --tls --advertise 10.0.0.1',
    'up --dir ./lab --listen 127.0.0.1:0 --hosts 0 --sim-hosts 100',
  ],
  async run(session, options) {
    const launcher = await import('#apps/launcher');
    await launcher.up({ ...options, dir: clusterDir(session.globals.dir, process.env) }, sayTo(session));
  },
});

export const down = verb({
  name: 'down',
  summary: 'Shut down the local cluster and its guests',
  inputs: {
    moveGuests: flag('--move-guests', "With an agent's folder: migrate guests on shared storage to other hosts first"),
  },
  examples: ['down', 'down --dir ./lab', 'down --dir /var/lib/drover-agent --move-guests'],
  async run(session, { moveGuests }) {
    const launcher = await import('#apps/launcher');
    await launcher.down({ dir: clusterDir(session.globals.dir, process.env), moveGuests }, sayTo(session));
  },
});

const hostFlags = {
  sharedDir: option('--shared-dir <dir>', 'Folder where shared storage is mounted', read.parseAbsolutePath),
  watchdogDevice: option('--watchdog-device <device>', 'Hardware watchdog to feed', read.parseAbsolutePath),
  driver: optionOr(
    'qemu',
    '--driver <driver>',
    'Use qemu for real guests, or sim for simulated ones',
    read.parseChoice(['qemu', 'sim']),
  ),
  cores: option('--cores <n>', "Cores to offer to guests (default: this machine's)", read.parseAtLeast(1)),
  memoryMiB: option('--memory <size>', "Memory to offer to guests (default: this machine's)", parseSizeMiB),
  coreRatio: option('--core-ratio <n>', 'Virtual cores to allow for each real core', read.parseRatio),
  forwardAddress: optionOr('127.0.0.1', '--forward-address <ip>', 'Address for port forwards', read.parseIp),
  migrationAddress: option(
    '--migration-address <ip>',
    'Address that other hosts migrate guests to (default: the one that reaches the gateway)',
    read.parseIp,
  ),
  leaseFiles: repeated(
    '--dhcp-leases <file>',
    "Look up guests' addresses in this DHCP lease file (repeatable)",
    read.parseAbsolutePath,
  ),
  metricsListen: option(
    '--metrics-listen <address>',
    'Serve /metrics at this address. Callers must send the token in DROVER_METRICS_TOKEN',
    read.parseListen,
  ),
  isolateGuests,
  qemuUser,
};

export const agent = verb({
  name: 'agent',
  summary: 'Run this machine as a host, in the foreground',
  details:
    'Under systemd, use `drover join`. It keeps its data in ~/.local/share/drover-agent, or in the folder given with --dir.',
  inputs: {
    joinToken: mapped(
      option(
        '--join <token>',
        'Token from `drover host add`, needed only the first time. Same as DROVER_JOIN_TOKEN',
        read.parseText,
      ),
      (given) => given ?? variable(process.env, 'DROVER_JOIN_TOKEN'),
    ),
    ...hostFlags,
  },
  examples: [
    'agent --join TOKEN',
    'agent --shared-dir /mnt/drover --forward-address 10.0.0.7 --migration-address 10.0.0.7',
  ],
  async run(session, options) {
    const launcher = await import('#apps/launcher');
    await launcher.agent({ ...options, dir: agentDir(session.globals.dir, process.env) }, sayTo(session));
  },
});

export const join = verb({
  name: 'join',
  summary: 'Make this machine a host, under systemd',
  details:
    'Run it as root, with the token from `drover host add` on stdin. It installs what is missing and starts the agent. ' +
    'On a host that has joined it needs no token, and keeps the earlier flags that you do not give again. ' +
    'It uses /srv/drover as --shared-dir if that holds a folder named fencing.',
  inputs: { ...passedOn(hostFlags), reset: flag('--reset', 'Forget the flags of earlier runs') },
  examples: ['join', 'join --shared-dir /mnt/drover --forward-address 10.0.0.7'],
  async run(session, { reset, ...given }) {
    if (session.globals.dir) throw new UsageError('The unit keeps its data in /var/lib/drover-agent. Leave out --dir.');
    const launcher = await import('#apps/launcher');
    const options = {
      flags: Object.values(given).flat(),
      reset,
      sharedDir: given.sharedDir[1],
      readToken: async (hasJoined: boolean) => (hasJoined && process.stdin.isTTY ? undefined : readToken()),
    };
    await launcher.joinAsHost(options, sayTo(session));
  },
});

export const serve = verb({
  name: 'serve',
  summary: 'Run control services on your own Postgres and NATS',
  details: 'Set DROVER_DATABASE_URL and DROVER_NATS_URL first. `drover init` writes the settings.',
  inputs: { services: rest('<service...>', `Services to run: ${SERVICES.join(', ')}`, read.parseChoice(SERVICES)) },
  examples: ['serve gateway', 'serve cluster-manager scheduler host-monitor orchestrator'],
  async run(session, { services }) {
    // Services take all their settings from the environment.
    if (session.globals.dir) process.env.DROVER_DIR = resolve(session.globals.dir);
    const launcher = await import('#apps/launcher');
    await launcher.serve([...new Set(services)]);
  },
});

export const setup = verb({
  name: 'setup',
  summary: 'Install missing programs and build the tiny image',
  inputs: {
    purpose: optionOr(
      'up',
      '--for <purpose>',
      'What to set this machine up for: up (everything), agent (a host), serve (a control machine) or client',
      read.parseChoice(PURPOSES),
    ),
  },
  examples: ['setup', 'setup --for serve'],
  async run(session, { purpose }) {
    const launcher = await import('#apps/launcher');
    await launcher.setUp(sayTo(session), purpose);
  },
});
