// TLS, and the NATS logins of hosts and of those who read the stream.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { consumerOpts, type NatsConnection } from 'nats';
import { createAuthority, issueCertificate } from '#libs/certificates';
import { Client, pinOf } from '#libs/client';
import { decodeJoinToken, encodeJoinToken, routes } from '#libs/contract';
import { clustersPerTest, sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { connectWith, type Login } from '../support/nats';
import { DROVER, drover, Program, ROOT } from '../support/program';
import { lastBill, STREAM, streamed } from '../support/stream';

describe('with --tls', () => {
  const cluster = sharedCluster(['--tls', '--sim-hosts', '1']);
  const ca = () => readFileSync(cluster.file.caFile!, 'utf8');
  const admin = () => new Client({ ...cluster.file, ca: ca() });
  const invite = async (name: string) => (await admin().call(routes.registerHost, { body: { name } })).joinToken!;

  async function open(login: Login): Promise<NatsConnection> {
    const nats = await connectWith({ ...login, ca: ca() });
    cluster.onRemove(() => nats.close());
    return nats;
  }

  async function expectRevoked(login: Login, nats: NatsConnection) {
    await eventually(() => expect(nats.isClosed()).toBe(true));
    await expect(open(login)).rejects.toThrow('Authorization Violation');
  }

  const agent = (token: string, name: string) => {
    const program = drover(['agent', '--join', token, '--driver', 'sim', '--dir', join(cluster.scratch, name)]);
    cluster.onRemove(() => program.stop('SIGKILL'));
    return program;
  };

  test('neither HTTP nor NATS speaks in the clear, or to one who does not trust the authority', async () => {
    const { url, nats } = cluster.file;
    expect([url, nats.url]).toEqual([expect.stringMatching(/^https:/), expect.stringMatching(/^tls:/)]);
    await expect(fetch(`${url.replace('https', 'http')}/healthz`)).rejects.toThrow();
    await expect(new Client({ url }).call(routes.health)).rejects.toThrow(
      'not from an authority that this client trusts',
    );
    await expect(connectWith(nats, { tls: null })).rejects.toThrow();
    expect(await cluster.cli('instance', 'create', 'web', '--driver', 'sim')).toMatchObject({ status: 0 });
  });

  test('a host joins only the authority that its token pins, and with that token only once', async () => {
    const token = await invite('pinned');
    const forged = encodeJoinToken({ ...decodeJoinToken(token)!, pin: pinOf((await createAuthority()).cert) });
    expect(await agent(forged, 'forged').ended).toMatchObject({ status: 1, stderr: expect.stringContaining('pinned') });
    await agent(token, 'pinned').prints(/is ready/);
    expect(await agent(token, 'second').ended).toMatchObject({ status: 1, stderr: expect.stringContaining('used') });
  });

  test("a host's login ends when it joins again, and when it is removed, even across a restart of NATS", async () => {
    const enter = async (token: string) => (await admin().call(routes.join, { body: { token } })).nats;
    const first = await enter(await invite('brief'));
    const earlier = await open(first);
    const second = await enter((await admin().call(routes.inviteHost, { ref: 'brief' })).joinToken!);
    await expectRevoked(first, earlier);
    const later = await open(second);
    await admin().call(routes.removeHost, { ref: 'brief' });
    await expectRevoked(second, later);
    await cluster.signal('nats', 'SIGKILL');
    await eventually(() => expect(open(second)).rejects.toThrow('Authorization Violation'));
    await eventually(() => admin().call(routes.readiness));
  });

  test("the billing example works with an accountant's credentials, and trusts the authority over HTTP too", async () => {
    const [credsFile, file] = [join(cluster.scratch, 'billing.creds'), join(cluster.scratch, 'billing.json')];
    const made = await cluster.cli('token', 'create', '--role', 'accountant', '--nats-creds', credsFile);
    const { url, caFile, nats } = cluster.file;
    expect(made.stderr).toContain(nats.url);
    const settings = { url, caFile, token: made.stdout.trim(), nats: { url: nats.url, credsFile } };
    writeFileSync(file, JSON.stringify(settings));
    const { position } = await admin().call(routes.getCluster);
    const billing = new Program([process.execPath, join(ROOT, 'examples/billing/main.mjs'), file]);
    cluster.onRemove(() => billing.stop('SIGKILL'));
    await eventually(() => expect(lastBill(billing).position).toBeGreaterThanOrEqual(position));
    await billing.stop('SIGKILL');

    // The relay mends a small stream at once, so no gap would last long enough to set off a catch-up.
    const script = `import(process.argv[1]).then(async ({ catchUp }, log = []) => {
      await catchUp(log, JSON.parse(fs.readFileSync(process.argv[2])));
      console.log(String(log.length));
    })`;
    const caught = await new Program([process.execPath, '-e', script, join(ROOT, 'examples/billing/follow.mjs'), file])
      .ended;
    expect(caught).toMatchObject({ status: 0 });
    expect(Number(caught.stdout)).toBeGreaterThanOrEqual(position);
  });

  test('login says how to mend a wrong scheme or an unknown authority, and takes that from DROVER_CA_FILE', async () => {
    const { url, token, caFile } = cluster.file;
    const login = (args: string[], env = {}) => {
      const command = ['sh', '-c', 'echo "$TOKEN" | "$@"', 'sh', DROVER, 'login', ...args];
      return new Program(command, { env: { TOKEN: token, XDG_CONFIG_HOME: cluster.scratch, ...env } }).ended;
    };
    const plain = url.replace('https', 'http');
    expect(await login([url])).toMatchObject({ status: 1, stderr: expect.stringContaining('`drover login --ca`') });
    expect(await login([plain, '--ca', caFile!])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('https'),
    });
    expect(await login([`${url}/v1/`], { DROVER_CA_FILE: caFile })).toMatchObject({ status: 0 });
  });

  test("an accountant's login reads the stream, cannot command or overhear the services, and ends with its token", async () => {
    await admin().call(routes.createUser, { body: { name: 'billing' } });
    const made = await admin().call(routes.createToken, { body: { user: 'billing', role: 'accountant' } });
    const login = made.nats!;
    await eventually(async () =>
      expect((await streamed(login)).map(({ type }) => type)).toContain('drover.token.created'),
    );

    const [reader, service] = await Promise.all([open(login), open(cluster.file.nats)]);
    const [heard, passed]: string[][] = [[], []];
    for (const subject of ['_INBOX.>', '>', 'drover.log', '_DROVER.>'])
      reader.subscribe(subject, { callback: (error, message) => void (error ?? heard!.push(message.subject)) });
    service.subscribe('>', {
      callback: (_error, message) => void (message.string() === 'mine' && passed!.push(message.subject)),
    });
    await service.flush();
    const changes = [
      'drover.events.x.y',
      'drover.commands',
      `$JS.API.STREAM.DELETE.${STREAM}`,
      `$JS.API.STREAM.PURGE.${STREAM}`,
    ];
    // A server may ask for either form of acknowledgement.
    const allowed = ['$JS.API.INFO', `$JS.ACK.${STREAM}.c.1.1.1.1.0`, `$JS.ACK._.hash.${STREAM}.c.1.1.1.1.0.x`];
    for (const subject of [...changes, '$JS.ACK.OTHER.c.1.1.1.1.0', ...allowed]) reader.publish(subject, 'mine');
    await admin().call(routes.changeSettings, { body: { maxCores: 255 } });
    await eventually(() => expect(passed).toEqual(allowed));
    await reader.flush();
    expect(heard).toEqual([]);

    // It may have its events, and the server's answers, sent to any subject. The services must not take them for their own.
    const { consumers } = await reader.jetstreamManager();
    const { streams } = await service.jetstreamManager();
    const before = await streams.info(STREAM);
    for (const subject of changes) reader.publish('$JS.API.INFO', '', { reply: subject });
    for (const subject of ['drover.log', 'drover.liveness', 'drover.presence', 'drover.echo', ...changes.slice(1)]) {
      reader.publish('$JS.API.INFO', '', { reply: subject });
      await consumers.add(STREAM, { deliver_subject: subject, ack_policy: 'none' as any });
    }
    await admin().call(routes.changeSettings, { body: { maxCores: 254 } });
    await eventually(async () =>
      expect((await admin().call(routes.getCluster)).attention.filter(({ kind }) => kind === 'cluster')).toEqual([]),
    );
    const pushed: any[] = [];
    const pushing = await reader.jetstream().subscribe('drover.events.>', consumerOpts().orderedConsumer());
    void (async () => {
      for await (const message of pushing) pushed.push(message.json());
    })();
    await eventually(() => expect(pushed.map(({ data }) => data?.settings?.maxCores)).toContain(254));
    pushing.unsubscribe();
    expect(pushed.map(({ id }) => Number(id))).toEqual(pushed.map((_event, index) => index + 1));
    expect(await streams.info(STREAM)).toMatchObject({ created: before.created, state: { first_seq: 1 } });

    await admin().call(routes.changeUser, { ref: 'billing', body: { disabled: true } });
    await expectRevoked(login, reader);
    const late = await admin().call(routes.createToken, { body: { user: 'billing', role: 'accountant' } });
    // A longer wait would also be met by the gateway's periodic check.
    await eventually(() => expect(open(late.nats!)).rejects.toThrow('Authorization Violation'), 20_000);
    await admin().call(routes.changeUser, { ref: 'billing', body: { disabled: false } });
    const again = await eventually(() => open(login));
    await admin().call(routes.revokeToken, { ref: made.id });
    await expectRevoked(login, again);
  });
});

describe('beyond loopback', () => {
  const startCluster = clustersPerTest();

  test('up refuses to serve in the clear unless it is told to, and takes a certificate of your own', async () => {
    const dir = '/nowhere/cluster';
    expect(await drover(['up', '--dir', dir, '--listen', '0.0.0.0:0']).ended).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--tls, or --insecure'),
    });
    const authority = await createAuthority();
    const { cert, key } = await issueCertificate(authority, ['localhost']);
    const scratch = mkdtempSync(join(tmpdir(), 'drover-tls-'));
    const files = Object.entries({ cert, key, ca: authority.cert }).flatMap(([name, text]) => {
      writeFileSync(join(scratch, name), `\uFEFF${text.replaceAll('\n', '\r\n')}`);
      return [`--tls-${name}`, join(scratch, name)];
    });
    try {
      const unnamed = drover(['up', '--dir', join(scratch, 'cluster'), '--listen', '127.0.0.1:0', ...files]);
      expect(await unnamed.ended).toMatchObject({ status: 1, stderr: expect.stringContaining('not for 127.0.0.1') });
      const cluster = await startCluster([...files, '--advertise', 'localhost', '--sim-hosts', '1']);
      expect(cluster.file.url).toMatch(/^https:\/\/localhost:/);
      expect(await cluster.cli('instance', 'create', 'web', '--driver', 'sim')).toMatchObject({ status: 0 });
    } finally {
      rmSync(scratch, { recursive: true });
    }
  });
});
