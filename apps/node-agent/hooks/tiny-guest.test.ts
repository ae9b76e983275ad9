// Hooks in one guest of the real image. Each test starts where the last one ended.
import { randomBytes, randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { ensureTinyImage } from '#apps/launcher/setup';
import type { HookOrder, Run } from '#libs/control';
import { type HookContext, MAX_HOOK_OUTPUT_BYTES } from '#libs/domain';
import { digestOf, imageAt, logger, runOf, type TestHost, TestHosts, until } from '../drivers/qemu/hosts.testing';
import { type HookGateway, hooksInGuests } from '.';
import { AWKWARD, contextOf } from './context.testing';

const HOOKS = {
  'db-relation-changed': `
    echo "$# $PWD $CHARM_DIR $JUJU_CHARM_DIR $JUJU_UNIT_NAME $JUJU_RELATION $JUJU_RELATION_ID $JUJU_REMOTE_UNIT"
    stat -Lc %a "$DROVER_HOOK" >&2
    motto=$(relation-get 'the motto'; echo .)
    relation-set "copy/é=\${motto%??}" old=
    relation-get --format json - "$JUJU_UNIT_NAME"
    open-port 80
    status-set active "$(config-get title)"
    application-version-set 1.2
    juju-log -l warning all done
    echo kept >state`,
  fail: 'open-port 81; head -c 5000000 /dev/zero; exit 3',
  slow: 'echo begun; sleep 1000 & echo $! >/tmp/child; wait',
  daemon: '(while echo tick; do echo >>/tmp/ticks; sleep 0.2; done) &',
  wait: 'echo waiting; echo run >>/root/runs; until [ -e /tmp/go ]; do sleep 0.2; done; rm /tmp/go; open-port 82',
  own: 'echo own',
  'ring-relation-changed': `
    word=$(relation-get word)
    echo $JUJU_REMOTE_UNIT $(relation-list) $word | tee -a /root/series
    status-set active "$word"
    relation-set same=1
    case $word in new) relation-set heard=yes ;; bad) exit 4 ;; slow) echo 99999 >"\${DROVER_HOOK%+*}.series/began" ;; esac`,
  typed: 'for key in a b c d ratio; do config-get $key; done',
};

const hosts = new TestHosts();
const served = new Map<string, Buffer>();
let host: TestHost;
let run: Run;
let charm: HookOrder['charm'];
let calls = 0;
let gatewayFaults = 0;

const gateway: HookGateway = {
  download: async (url) => {
    if (gatewayFaults-- > 0) throw new Error('the gateway is away');
    return Readable.from([served.get(url)]);
  },
  uploadOutput: async (_order, output) => serve(output).digest,
};

function serve(bytes: Buffer): HookOrder['charm'] {
  const digest = digestOf(bytes);
  served.set(digest, bytes);
  return { digest, url: digest };
}

async function charmOf(hooks: Record<string, string>, data: Buffer): Promise<HookOrder['charm']> {
  const tar = pack();
  for (const [name, lines] of Object.entries(hooks))
    tar.entry({ name: `hooks/${name}`, mode: 0o755 }, `#!/bin/sh\nset -e\n${lines}\n`);
  tar.entry({ name: 'hooks/data', mode: 0o644 }, data);
  tar.finalize();
  return serve(await buffer(tar));
}

function orderOf(hook: string, change: Partial<HookOrder> = {}, context: Partial<HookContext> = {}): HookOrder {
  const { url } = serve(Buffer.from(JSON.stringify(contextOf({ hook, ...context }))));
  return { hook: randomUUID(), unit: 'u', charm, url, timeoutMs: 600_000, ...change };
}

const runHook = hooksInGuests({
  driver: { runScript: (...args) => (calls++, host.driver.runScript(...args)) },
  gateway,
  logger,
});

async function see(order: HookOrder, signal = new AbortController().signal) {
  const { error, output, effects } = await runHook(run.run, () => order, signal);
  return { error, effects, printed: served.get(output ?? '')?.toString() ?? '' };
}

const sh = (script: string): Promise<string> => host.sh(run, script);
const debug = ({ hook }: HookOrder, words: string): Promise<string> =>
  sh(`/var/lib/drover/debug-hook ${hook} ${words}`);
const hasRun = (times: number) => sh(`until [ "$(grep -c . /root/runs)" = ${times} ]; do sleep 0.2; done; sync`);
const tcp = (port: number) => ({ from: port, to: port, protocol: 'tcp' });

beforeAll(async () => {
  run = runOf({ image: imageAt(await ensureTinyImage(() => undefined)) });
  host = await hosts.add();
  await host.boot(run);
  charm = await charmOf(HOOKS, Buffer.from('data'));
});

afterAll(() => hosts.remove());

test('a guest agent that does not answer is an error that says how to add one', async () => {
  await host.driver.monitor(run.run, 'stop', {});
  const impatient = hooksInGuests({ driver: host.driver, gateway, logger }, 200);
  const order = orderOf('own');
  const { error } = await impatient(run.run, () => order, new AbortController().signal);
  await host.driver.monitor(run.run, 'cont', {});
  expect(error).toContain('Install qemu-guest-agent');
});

test('a hook waits for the guest and the gateway, reads its context, and its effects come back', async () => {
  gatewayFaults = 2;
  const settings = { 'u/0': { old: 'x' }, 'db/1': { 'the motto': AWKWARD } };
  const relations = [{ id: 7, name: 'db', members: ['db/1'], settings }];
  const context = { config: { title: 'Hi' }, relations, relationId: 7, remoteUnit: 'db/1' };
  const { error, effects, printed } = await see(orderOf('db-relation-changed', {}, context));

  const folder = '/var/lib/drover/units/u/charm';
  const [environment, mode, readBack, ...rest] = printed.split('\n');
  expect({ error, environment, mode, rest }).toEqual({
    error: null,
    environment: `0 ${folder} ${folder} ${folder} u/0 db db:7 db/1`,
    mode: '700',
    rest: ['WARNING all done', ''],
  });
  expect(JSON.parse(readBack!)).toEqual({ 'copy/é': AWKWARD });
  expect(effects).toEqual({
    settings: [
      { relation: 7, key: 'copy/é', value: AWKWARD },
      { relation: 7, key: 'old', value: '' },
    ],
    ports: [tcp(80)],
    workload: { state: 'active', message: 'Hi' },
    applicationVersion: '1.2',
  });
  expect(await sh('find /var/lib/drover -name context')).toBe('');
});

test('an absent hook succeeds in one call, and clears the marks before it', async () => {
  await sh('true');
  calls = 0;
  expect(await see(orderOf('start'))).toEqual({ error: null, effects: {}, printed: '' });
  expect(calls).toBe(1);
  expect(await sh('ls /var/lib/drover/units/u/marks')).toBe('');
});

test('settings that YAML would take for other types reach a hook as they were typed', async () => {
  const config = { a: 'true', b: 'no', c: '1.10', d: '0755', ratio: 64 };
  const { printed } = await see(orderOf('typed', {}, { config, floats: ['ratio'] }));
  expect(printed).toBe('true\nno\n1.10\n0755\n64.0\n');
});

test('a hook that is not executable is an error', async () => {
  expect((await see(orderOf('data'))).error).toBe('its file in the charm is not executable');
});

test('a hook that fails has no effects, and its output is cut', async () => {
  const { error, effects, printed } = await see(orderOf('fail'));
  expect([error, effects, printed.length]).toEqual(['it exited 3', undefined, MAX_HOOK_OUTPUT_BYTES]);
});

test('a hook is killed at its time limit, with its children', async () => {
  const { error, printed } = await see(orderOf('slow', { timeoutMs: 1000 }));
  expect([error, printed]).toEqual(['it did not end within 1 s', expect.stringMatching(/^begun\n/)]);
  await sh('while [ -e /proc/$(cat /tmp/child) ]; do sleep 0.1; done');
});

test('a daemon does not keep its hook waiting, and can print after the next', async () => {
  expect((await see(orderOf('daemon'))).error).toBeNull();
  expect((await see(orderOf('own'))).printed).toBe('own\n');
  await sh('for _ in 1 2; do rm -f /tmp/ticks; until [ -e /tmp/ticks ]; do sleep 0.1; done; done');
});

test("a hook runs once though the host's agent restarts in the middle", async () => {
  const order = orderOf('wait');
  const first = new AbortController();
  const dropped = see(order, first.signal).catch(() => 'dropped');
  await hasRun(1);
  first.abort();
  await host.restartAgent();
  expect(await dropped).toBe('dropped');

  calls = 0;
  const second = see(order);
  await until('a step that finds it running', () => calls > 1);
  await sh('touch /tmp/go');
  expect(await second).toEqual({ error: null, effects: { ports: [tcp(82)] }, printed: 'waiting\n' });
  expect(await sh('cat /root/runs')).toBe('run\n');
});

describe('a series', () => {
  /** The charm has no `joined` hook. Each remote unit's `word` says what its `changed` hook does. */
  function seriesOf(...words: string[]): HookOrder {
    const remotes = words.map((word, at) => [`u/${at + 1}`, { word }] as const);
    const settings = { 'u/0': { same: '1' }, ...Object.fromEntries(remotes) };
    const [, ...series] = remotes.flatMap(([remoteUnit]) =>
      ['joined', 'changed'].map((kind) => ({ hook: `ring-relation-${kind}`, remoteUnit })),
    );
    const relations = [{ id: 7, name: 'ring', members: ['u/1'], settings }];
    return orderOf('ring-relation-joined', {}, { relations, relationId: 7, remoteUnit: 'u/1', series });
  }
  const outcomeOf = (order: HookOrder) => runHook(run.run, () => order, new AbortController().signal);

  test('stops at a hook that sets something new, and a host that takes over runs none again', async () => {
    const order = seriesOf('old', 'new', 'never');
    const outcome = await outcomeOf(order);
    expect(outcome).toMatchObject({
      error: null,
      effects: { settings: [{ key: 'same' }, { key: 'heard' }] },
      earlier: {
        count: 3,
        outputs: [{ index: 1, output: digestOf(Buffer.from('u/1 u/1 old\n')) }],
        workload: { message: 'old' },
      },
    });
    expect(await outcomeOf(order)).toEqual(outcome);
    expect(await sh('cat /root/series')).toBe('u/1 u/1 old\nu/2 u/1 u/2 new\n');
  });

  test.each([
    ['fails', 'bad', 'it exited 4'],
    ['finds that the time is up', 'slow', null],
  ])('stops at a hook that %s', async (_what, word, error) => {
    expect(await outcomeOf(seriesOf(word, 'never'))).toMatchObject({ error, earlier: { count: 1 } });
  });
});

test('an operator works in a held hook, and ends it', async () => {
  const order = orderOf('absent', { hold: true }, { config: { title: 'Hi' } });
  const outcome = see(order);
  expect(await debug(order, `run 'open-port 83; config-get title; cat state'`)).toBe('Hi\nkept\n');
  await debug(order, 'exit 0');
  expect(await outcome).toEqual({ error: null, effects: { ports: [tcp(83)] }, printed: '' });
  await expect(debug(order, 'continue')).rejects.toThrow('is not held');
});

test("a held hook ends with the status of the operator's shell, or goes on to the charm's own", async () => {
  const [shell, own] = [orderOf('own', { hold: true }), orderOf('own', { hold: true })];
  const [ended] = await Promise.all([see(shell), debug(shell, `<<EOF\nexit 4\nEOF`)]);
  expect(ended).toMatchObject({ error: 'it exited 4', printed: '' });
  const [continued] = await Promise.all([see(own), debug(own, 'continue')]);
  expect(continued).toMatchObject({ error: null, printed: 'own\n' });
});

test("when a session ends, the charm's hook runs unless the operator has run something", async () => {
  const [touched, untouched] = [orderOf('own', { hold: true }), orderOf('own', { hold: true })];
  const abandoned = see(touched);
  await debug(touched, 'run true');
  touched.hold = false;
  expect(await abandoned).toMatchObject({ error: 'the debug session ended before the hook did', printed: '' });

  const released = see(untouched);
  await sh(`until [ -e /var/lib/drover/units/u/marks/${untouched.hook}/held ]; do sleep 0.1; done`);
  untouched.hold = false;
  expect(await released).toMatchObject({ error: null, printed: 'own\n' });
});

test('a charm of several parts replaces the old files, and keeps those that hooks wrote', async () => {
  const data = randomBytes(600_000);
  const next = await charmOf({ look: 'ls hooks; cat state; sha256sum <hooks/data' }, data);
  const { printed } = await see(orderOf('look', { charm: next }));
  expect(printed).toBe(`data\nlook\nkept\n${digestOf(data).slice('sha256:'.length)}  -\n`);
});

test('after a reset, a hook that had begun is cut off, and one that had ended gives its result', async () => {
  const [ended, begun] = [orderOf('own', { unit: 'other' }), orderOf('wait')];
  await see(ended);
  const outcome = see(begun);
  await hasRun(2);
  await sh(`echo 'echo again' >>/var/lib/drover/units/other/charm/hooks/own; sync`);
  await host.driver.monitor(run.run, 'system_reset', {});

  expect(await outcome).toMatchObject({ error: 'it was cut off, as by a restart of the guest', printed: 'waiting\n' });
  expect(await see(ended)).toMatchObject({ error: null, printed: 'own\n' });
  expect(await sh('cat /root/runs; find /var/lib/drover -name context')).toBe('run\nrun\n');
});
