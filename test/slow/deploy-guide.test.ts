// Follows docs/how-to/deploy.md with the commands of the page itself, up to a guest that boots from tiny.
import { eventually } from '../support/eventually';
import { type Block, blocksOf } from '../support/guide';
import { type Machine, Site } from '../support/machines';
import { Lab } from '../support/namespaces';

const BLOCKS = blocksOf('deploy').map((block) => ({
  ...block,
  script: block.script.replace('/usr/lib/drover/images', '/root/.cache/drover'),
}));

/** What the package and the page on shared storage leave behind. apt and NFS cannot run in namespaces. */
const INSTALLED = `
  systemd-sysusers /opt/drover/deploy/sysusers.conf
  systemd-tmpfiles --create /opt/drover/deploy/tmpfiles.conf
  cp /opt/drover/deploy/systemd/* /etc/systemd/system/
  install -o drover /root/.cache/drover/tiny-*.qcow2 /var/cache/drover/
  install -d -o drover -g drover -m 711 /srv/drover
  install -d -o drover -g drover -m 2770 /srv/drover/fencing`;

const WAYS = {
  skipped: ['Install'],
  short: ['The short way', 'Join the hosts'],
  apart: ['Services apart', 'Postgres', 'The services', 'Join the hosts'],
  later: ['Boot a guest', 'Renewing the certificate', 'Three control machines'],
};

/** An operator with a root shell on each machine. */
class Reader {
  readonly lab = new Lab();
  controls: Machine[] = [];
  hosts: Machine[] = [];
  private printed = '';

  async rack(controls: number[], hosts: number[]): Promise<void> {
    const site = await Site.open(this.lab);
    const add = (number: number) => site.add(number, { '/srv/drover': site.folder('shared') });
    [this.controls, this.hosts] = await Promise.all([Promise.all(controls.map(add)), Promise.all(hosts.map(add))]);
    for (const control of this.controls) await control.sh(INSTALLED);
    for (const host of this.hosts) await host.sh('mkdir -p /run/systemd/system');
  }

  async run({ where, script }: Block): Promise<string> {
    const machines = {
      'every machine': [...this.controls, ...this.hosts],
      'each control machine': this.controls,
      'the control machine': [this.controls[0]],
      'each host': this.hosts,
    }[where];
    if (!machines) throw new Error(`The guide names an unknown place: ${where}`);
    const tokens = this.printed.match(/drover-join\.\S+/g) ?? [];
    const outputs = await Promise.all(
      machines.map((machine, index) =>
        machine.sh(script.replace(/\bTOKEN\b/, tokens[index]).replace(/\bNAME\b/, machine.address)),
      ),
    );
    return (this.printed = outputs.join(''));
  }

  /** Gives what the last block printed. */
  async follow(...headings: string[]): Promise<string> {
    for (const block of headings.flatMap(blocksUnder)) await this.run(block);
    return this.printed;
  }

  async ask(line: string): Promise<any> {
    return JSON.parse(await this.controls[0].sh(`drover ${line} --json`));
  }

  async awaitHosts(): Promise<void> {
    const ready = { state: 'up', features: expect.arrayContaining(['shared-storage', 'fencing']) };
    await eventually(async () =>
      expect((await this.ask('host list')).items.slice(0, this.hosts.length)).toMatchObject(
        this.hosts.map(() => ready),
      ),
    );
  }
}

const blocksUnder = (heading: string): Block[] => BLOCKS.filter((block) => block.heading === heading);

function readerOf(controls: number[], hosts: number[]): () => Reader {
  let reader: Reader;
  beforeAll(() => (reader = new Reader()).rack(controls, hosts));
  afterAll(() => reader.lab.remove());
  return () => reader;
}

test('these tests follow every section that has commands for a machine', () => {
  expect(new Set(BLOCKS.map(({ heading }) => heading))).toEqual(new Set(Object.values(WAYS).flat()));
});

describe('with the services apart', () => {
  const reader = readerOf([1], [11, 12, 13]);
  const onControl = (script: string) => reader().controls[0].sh(script);
  const bootId = () => onControl('drover instance exec web-1 -- cat /proc/sys/kernel/random/boot_id');

  test('three hosts join, and an ha guest boots, moves and is protected', async () => {
    await reader().follow(...WAYS.apart);
    await reader().awaitHosts();
    expect(await reader().follow('Boot a guest')).toMatch(/^Linux$/m);
    await eventually(async () =>
      expect((await reader().ask('instance protection')).items).toMatchObject([{ protected: true }]),
    );
    // The monitor tells a dead host from a dead agent by these, which root wrote.
    await onControl('runuser -u drover -- cat /srv/drover/fencing/*.pulse');
  });

  test('NATS and Postgres are reached over TLS, and by no other means', async () => {
    const query = 'SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = $$drover$$';
    expect(await onControl(`runuser -u postgres -- psql --cluster 15/drover -Atc '${query}'`)).toBe('t\n');
    expect(await onControl('head -n 1 </dev/tcp/10.0.0.1/4222')).toContain('"tls_required":true');
    await expect(
      onControl('. /etc/drover/drover.env; psql "${DROVER_DATABASE_URL/verify-full/disable}" -c ""'),
    ).rejects.toThrow(/no pg_hba.conf entry/);
  });

  test.each([
    [
      'is from another authority',
      'install -d -o drover /tmp/other; drover init /tmp/other --name 10.0.0.1',
      '/etc/drover/ca.pem',
      '/tmp/other/ca.pem',
      'unable to verify',
    ],
    [
      'is for another name',
      'echo 10.0.0.1 db.test >>/etc/hosts',
      '@10.0.0.1',
      '@db.test',
      "does not match certificate's altnames",
    ],
  ])("a service does not start if Postgres's certificate %s", async (_, prepare, right, wrong, cause) => {
    const serve = `${prepare}; set -a; . <(sed '/DATABASE_URL/s|${right}|${wrong}|' /etc/drover/drover.env)
      runuser -u drover -- env XDG_CACHE_HOME=/var/cache drover serve scheduler 2>&1 || echo "status $?"`;
    expect(await onControl(serve)).toMatch(
      new RegExp(`Cannot connect to Postgres: .*${cause}.*DROVER_DATABASE_URL[^]*status 1`),
    );
  });

  test("the guest outlives a renewal of the certificate, and its agent's restart", async () => {
    const before = await bootId();
    const { host } = await reader().ask('instance show web-1');
    await reader().follow('Renewing the certificate');
    await reader().hosts[Number(host.at(-1)) - 1].sh('systemctl restart drover-agent');
    expect(await eventually(bootId)).toBe(before);
    const shown = await onControl(`curl -s --cacert /etc/drover/ca.pem -w '%{certs}' https://10.0.0.1:7470/healthz`);
    expect(shown).toContain(await onControl('cat /etc/drover/server.pem'));
  });
});

describe('the short way', () => {
  const reader = readerOf([1], [11]);

  test('a host joins and can take ha guests, and tiny is there', async () => {
    await reader().follow(...WAYS.short);
    await reader().awaitHosts();
    expect((await reader().ask('image list')).items).toMatchObject([{ name: 'tiny' }]);
  });
});

describe('with three control machines', () => {
  const reader = readerOf([1, 2, 3], [11]);

  test('their NATS servers keep a stream in three copies', async () => {
    const [first, ...others] = reader().controls;
    const [init, start] = blocksUnder('Three control machines');
    await reader().run(init);
    await first.sh('tar -C /etc --exclude ca.key -cf /srv/drover/keys.tar drover');
    for (const other of others) await other.sh('tar -C /etc -xf /srv/drover/keys.tar');
    await reader().run(start);
    const addStream = `
      const [{ connect, credsAuthenticator }, { readFileSync }, { env }] = [require("/opt/drover/node_modules/nats"), fs, process];
      const authenticator = credsAuthenticator(readFileSync(env.DROVER_NATS_CREDS));
      connect({ servers: env.DROVER_NATS_URL.split(","), authenticator, tls: { caFile: env.DROVER_CA_FILE } })
        .then((nats) => nats.jetstreamManager({ timeout: 1000 }))
        .then(({ streams }) => streams.add({ name: "probe", num_replicas: 3 }))
        .then(({ cluster }) => console.log([cluster.leader, ...cluster.replicas.map(({ name }) => name)].sort().join()))
        .then(() => process.exit())`;
    await eventually(async () =>
      expect(await others[0].sh(`node --env-file=/etc/drover/drover.env -e '${addStream}'`)).toBe(
        '10.0.0.1,10.0.0.2,10.0.0.3\n',
      ),
    );
  });

  test('each runs the services, and the other two go on without the leader', async () => {
    const [first, second, third] = reader().controls;
    const [services] = blocksUnder('The services');
    await reader().follow('Postgres');
    await reader().run(services);
    const logIn = services.script.replace(/^drover image upload.*$/m, '');
    for (const other of [second, third]) await other.sh(logIn.replaceAll('10.0.0.1', other.address));
    await reader().hosts[0].sh(/echo \S+ \| drover join/.exec(await second.sh('drover host add host1'))![0]);
    await reader().awaitHosts();

    await first.sh(
      'systemctl stop drover@{cluster-manager,gateway,scheduler,orchestrator,host-monitor,accounting-sink,backup-worker}',
    );
    await first.sh('systemctl stop drover-nats@10.0.0.1');
    await eventually(() => third.sh('drover project create after'));
    await third.sh('drover instance create web-1 --image tiny --memory 128M --ha --timeout 2m');
    expect(await eventually(() => second.sh('drover instance exec web-1 -- uname -s'))).toBe('Linux\n');
  });
});
