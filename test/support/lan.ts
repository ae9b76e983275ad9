import { join } from 'node:path';
import type { TestCluster } from './cluster';
import { Lab, type Namespace } from './namespaces';
import { DROVER, type Program } from './program';

/** The hosts h1 and h2 at 192.168.9.1 and .2, and a client, all on the bridge network `lan`. */
export class Lan {
  readonly lab = new Lab();
  readonly hosts: Record<string, Namespace> = {};
  readonly agents: Record<string, Program> = {};
  client!: Namespace;

  constructor(private readonly cluster: TestCluster) {
    cluster.onRemove(() => this.lab.remove());
  }

  async start(): Promise<void> {
    this.client = await this.lab.add('client');
    await this.client.ip(
      'link add lan up address 02:00:00:00:00:01 type bridge',
      'addr add 10.9.0.1/24 dev lan',
      'addr add 192.168.9.254/24 dev lan',
    );
    await Promise.all(['h1', 'h2'].map((name) => this.addHost(name)));
    const lan = { name: 'lan', bridge: 'br0', cidr: '10.9.0.0/24', gateway: '10.9.0.1', dns: ['10.9.0.1'] };
    await this.cluster.api.post('/v1/networks', lan);
  }

  addressOf = (host: string): string => `192.168.9.${host.slice(1)}`;

  dirOf = (host: string): string => join(this.lab.dir, host);

  async startAgent(name: string, ...flags: string[]): Promise<void> {
    const addresses = ['--migration-address', '--forward-address'].flatMap((flag) => [flag, this.addressOf(name)]);
    this.agents[name] = this.hosts[name]!.spawn([DROVER, 'agent', '--dir', this.dirOf(name), ...addresses, ...flags]);
    await this.agents[name].prints(/is ready/);
    await this.cluster.api.shows(`/v1/hosts/${name}`, { state: 'up' });
  }

  private async addHost(name: string): Promise<void> {
    const { api, file } = this.cluster;
    const host = (this.hosts[name] = await this.lab.add(name));
    await host.wire('uplink', this.client, name);
    await this.client.ip(`link set ${name} master lan`);
    await host.ip(
      'link add br0 up type bridge',
      'link set uplink master br0',
      `addr add ${this.addressOf(name)}/24 dev br0`,
    );
    for (const url of [file.url, file.nats.url]) await host.relayIn(Number(new URL(url).port));
    const { joinToken } = await api.post('/v1/hosts', { name });
    await this.startAgent(name, '--join', joinToken);
  }
}

export const tapsOf = async (host: Namespace): Promise<string[]> =>
  (await host.links()).filter((name) => /^drv/.test(name));

export async function expectClean(host: Namespace): Promise<void> {
  expect(await tapsOf(host)).toEqual([]);
  expect(await host.rules()).toBe('');
}
