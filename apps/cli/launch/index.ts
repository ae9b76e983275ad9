// The verbs that run drover itself. The launcher brings in every service, so it is loaded only when one of them runs.
import { resolve } from 'node:path';
import { parseSizeMiB } from '#libs/notation';
import { agentDir, clusterDir } from '../core/connection';
import { isSwitchedOn, variable } from '../core/environment';
import { flag, mapped, option, optionOr, repeated, rest } from '../core/input/inputs';
import * as read from '../core/input/values';
import type { Session } from '../core/session';
import { verb } from '../core/verb';

const SERVICES = [
  'cluster-manager',
  'gateway',
  'scheduler',
  'host-monitor',
  'orchestrator',
  'accounting-sink',
] as const;

const isolateGuests = mapped(
  flag('--isolate-guests', 'Give guests no route out; also set by DROVER_ISOLATE_GUESTS=1'),
  (given) => given || isSwitchedOn(process.env, 'DROVER_ISOLATE_GUESTS'),
);

const qemuUser = option(
  '--qemu-user <user>',
  'Whom root runs QEMU as, if not drover-qemu or else nobody',
  read.parseText,
);

const sayTo =
  ({ terminal }: Session) =>
  (text: string): void =>
    terminal.print(text.split('\n'));

export const up = verb({
  name: 'up',
  summary: 'Run a whole cluster on this machine, until Ctrl-C',
  inputs: {
    listen: optionOr('127.0.0.1:7470', '--listen <address>', 'Port 0 picks a free one', read.parseListen),
    advertise: option(
      '--advertise <name>',
      'The name or address that other machines reach this one at',
      read.parseHostName,
    ),
    tls: flag('--tls', 'Serve HTTP and NATS over TLS, with a certificate authority that is made for you'),
    tlsCert: option('--tls-cert <file>', 'Or with this certificate of your own, in PEM', read.parseAbsolutePath),
    tlsKey: option('--tls-key <file>', 'Its private key', read.parseAbsolutePath),
    tlsCa: option(
      '--tls-ca <file>',
      "The authority that signed it, unless hosts' systems trust that",
      read.parseAbsolutePath,
    ),
    insecure: flag('--insecure', 'Listen beyond loopback without TLS'),
    hosts: optionOr('2', '--hosts <n>', 'QEMU hosts to start on this machine', read.parseAtLeast(0)),
    simHosts: optionOr('0', '--sim-hosts <n>', 'Simulated hosts to start', read.parseAtLeast(0)),
    simCores: optionOr('64', '--sim-cores <n>', 'Cores of each simulated host', read.parseAtLeast(1)),
    simMemoryMiB: optionOr('256G', '--sim-memory <size>', 'Memory of each simulated host', parseSizeMiB),
    powerOffCommand: option(
      '--power-off-command <program>',
      "Takes a silent host's name, and exits 0 once that host is off",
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
  summary: 'Shut down the local guests, and all else that `up` started',
  inputs: {},
  examples: ['down', 'down --dir ./lab'],
  async run(session) {
    const launcher = await import('#apps/launcher');
    await launcher.down(clusterDir(session.globals.dir, process.env), sayTo(session));
  },
});

export const agent = verb({
  name: 'agent',
  summary: 'Run this machine as a host; its --dir is ~/.local/share/drover-agent by default',
  inputs: {
    joinToken: mapped(
      option(
        '--join <token>',
        'From `drover host register`, or in DROVER_JOIN_TOKEN; needed only the first time',
        read.parseText,
      ),
      (given) => given ?? variable(process.env, 'DROVER_JOIN_TOKEN'),
    ),
    sharedDir: option('--shared-dir <dir>', 'Where shared storage is mounted', read.parseAbsolutePath),
    watchdogDevice: option(
      '--watchdog-device <device>',
      'A hardware watchdog to feed, such as /dev/watchdog',
      read.parseAbsolutePath,
    ),
    driver: optionOr('qemu', '--driver <driver>', 'qemu, or sim to boot nothing', read.parseChoice(['qemu', 'sim'])),
    cores: option('--cores <n>', "Cores to offer, if not this machine's", read.parseAtLeast(1)),
    memoryMiB: option('--memory <size>', "Memory to offer, if not this machine's", parseSizeMiB),
    coreRatio: option('--core-ratio <n>', 'Virtual cores to take for each core', read.parseRatio),
    forwardAddress: optionOr('127.0.0.1', '--forward-address <ip>', 'Where port forwards listen', read.parseIp),
    migrationAddress: option(
      '--migration-address <ip>',
      'Where other hosts reach this one, to migrate guests here',
      read.parseIp,
    ),
    leaseFiles: repeated(
      '--dhcp-leases <file>',
      "Your DHCP server's leases, to find guests' addresses in; repeatable",
      read.parseAbsolutePath,
    ),
    metricsListen: option(
      '--metrics-listen <address>',
      'Serve /metrics here, to callers with DROVER_METRICS_TOKEN',
      read.parseListen,
    ),
    isolateGuests,
    qemuUser,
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

export const serve = verb({
  name: 'serve',
  summary: 'Run services against DROVER_DATABASE_URL and DROVER_NATS_URL',
  inputs: { services: rest('<service...>', SERVICES.join(', '), read.parseChoice(SERVICES)) },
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
  summary: 'Install the system programs that are missing, and build the tiny image',
  inputs: {},
  examples: ['setup'],
  async run(session) {
    const launcher = await import('#apps/launcher');
    await launcher.setUp(sayTo(session));
  },
});
