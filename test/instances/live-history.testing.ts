// Plays changes and moves on one real guest, and after each compares the guest, the API and the hosts with a model.
import { setTimeout as sleep } from 'node:timers/promises';
import { Random } from '../../libs/simulator/world/random';
import type { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, sh, TINY } from '../support/guests';
import { type Lan, tapsOf } from '../support/lan';

type Nic = { network: string; mac: string; address: string | null };
type Machine = { cores: number; memoryMiB: number; nics: Nic[] };

const SURVEY = `grep -c ^processor /proc/cpuinfo; awk '/^MemTotal/ {print int($2 / 1024)}' /proc/meminfo
for nic in /sys/class/net/eth*; do [ -e $nic ] || continue
  echo $(cat $nic/address) \${nic##*/} $(readlink $nic | grep -o '0000:0[0-9]:[0-9a-f.]*' | tail -1) \\
    $(ip -4 -o addr show \${nic##*/} | awk '{print $4}')
done`;

/** New pages come from the highest memory, which is what was added. */
const FILL = `mkdir -p /run/kept; cd /run/kept; yes $RANDOM | head -c 3000000 >$(ls | wc -l).data; md5sum *.data >../kept.md5`;

export class LiveHistory {
  wanted!: Machine;
  private has!: Machine;
  private boot = '';
  /** By MAC: its name, its PCI address and its IP address, as first seen. */
  private readonly seen = new Map<string, string>();
  private readonly path = `/v1/instances/${this.name}`;
  private readonly api = this.cluster.api;

  constructor(
    private readonly cluster: TestCluster,
    private readonly lan: Lan,
    readonly name: string,
    /** The most that its kernel keeps for itself. */
    private readonly kernelMiB = 60,
  ) {}

  async create(request: object = {}): Promise<void> {
    const { cores, memoryMiB, nics } = await this.api.running(this.name, { ...TINY, ...request });
    this.wanted = { cores, memoryMiB, nics };
    await this.booted(this.wanted);
  }

  async change(changes: object): Promise<void> {
    const { cores, memoryMiB, nics } = await this.api.patch(this.path, changes);
    this.wanted = { cores, memoryMiB, nics };
    const moreMiB = Math.max(0, Math.floor((memoryMiB - this.has.memoryMiB) / 128) * 128);
    this.has = { cores: Math.max(cores, this.has.cores), memoryMiB: this.has.memoryMiB + moreMiB, nics };
  }

  async migrate(): Promise<void> {
    const { host } = await this.api.post(`${this.path}/migrate`, {});
    expect(await this.api.reaches(this.name, 'running')).toMatchObject({ host: host === 'h1' ? 'h2' : 'h1' });
  }

  async suspend(meanwhile?: object): Promise<void> {
    await this.act('suspend', 'suspended');
    if (meanwhile) await this.change(meanwhile);
    await this.act('resume', 'running');
  }

  async whilePaused(changes: object): Promise<void> {
    await this.act('pause', 'paused');
    await this.change(changes);
    await this.act('unpause', 'running');
  }

  async killAgent(afterMs = 0): Promise<void> {
    const { host } = await this.api.get(this.path);
    await sleep(afterMs);
    await this.lan.agents[host]!.stop('SIGKILL');
    await this.lan.startAgent(host);
    await this.api.reaches(this.name, 'running');
  }

  async restart(): Promise<void> {
    await this.act('restart', 'running');
    await this.booted(this.wanted);
  }

  /** The process stays, and so does all that is pending. */
  async rebootInside(): Promise<void> {
    await this.settled();
    await sh(this.cluster, this.name, '(sleep 0.3; reboot) >/dev/null 2>&1 &');
    await eventually(async () => expect(await bootOf(this.cluster, this.name)).not.toBe(this.boot), 120_000);
    await this.booted(this.has);
  }

  /** Its memory comes back into the machine that it was saved from. */
  async snapshotAndRevert(): Promise<void> {
    await this.settled();
    await this.api.post(`${this.path}/snapshots`, { name: 's', memory: true });
    await this.act('stop', 'stopped', { force: true });
    await this.api.post(`${this.path}/snapshots/s/revert`, {});
    await this.api.reaches(this.name, 'suspended');
    await this.act('resume', 'running');
    await this.api.delete(`${this.path}/snapshots/s`);
  }

  async check(): Promise<void> {
    const { has, wanted } = this;
    const view = await this.settled();
    const pending = (['cores', 'memoryMiB'] as const).filter((field) => has[field] !== wanted[field]);
    expect(view.pendingChanges).toMatchObject(
      pending.map((field) => ({ field, applied: has[field], wanted: wanted[field], reasonCode: 'change-needs-boot' })),
    );
    await eventually(() => this.checkInside(view.hardware.devices));
    expect(await bootOf(this.cluster, this.name)).toBe(this.boot);
    await sh(this.cluster, this.name, `cd /run/kept; md5sum -cs ../kept.md5 && ${FILL}`);
    await eventually(() => this.checkHosts(view.host));
    const { items } = await this.api.get(`${this.path}/events?limit=10000`);
    expect(items.at(-1).data).toMatchObject({ cores: has.cores, memoryMiB: has.memoryMiB });
    // With several NICs on one subnet, a guest answers through just one of them.
    const [bridged, ...others] = has.nics.filter(({ network }) => network === 'lan');
    if (bridged && others.length === 0) await eventually(() => this.fetchPage(bridged.address!));
  }

  async destroy(): Promise<void> {
    const { id } = await this.api.delete(`${this.path}?purge=true`);
    await this.api.reaches(id, 'destroyed');
    for (const host of Object.values(this.lan.hosts))
      await eventually(async () => expect([await tapsOf(host), await host.rules()]).toEqual([[], '']));
  }

  private async fetchPage(address: string): Promise<void> {
    const script = `http.get('http://${address}', { timeout: 3000 }, (page) => console.log(page.resume().statusCode))
      .on('timeout', () => process.exit(1))`;
    await this.lan.client.ip('neighbour flush dev lan');
    expect(await this.lan.client.run(process.execPath, '-e', script)).toContain('200');
  }

  private async act(verb: string, state: string, body = {}): Promise<void> {
    await this.api.post(`${this.path}/${verb}`, body);
    await this.api.reaches(this.name, state);
  }

  /** A guest names its NICs anew as it boots. */
  private async booted(machine: Machine): Promise<void> {
    this.has = machine;
    this.boot = await eventually(() => bootOf(this.cluster, this.name), 120_000);
    for (const [mac, place] of this.seen) this.seen.set(mac, place.replace(/^eth\d+/, 'eth?'));
    await sh(this.cluster, this.name, FILL);
  }

  private settled(): Promise<any> {
    return eventually(async () => {
      const view = await this.api.get(this.path);
      const codes = view.pendingChanges.map(({ reasonCode }: any) => reasonCode);
      expect(codes.filter((code: string) => code === 'change-under-way' || code === 'change-waits')).toEqual([]);
      return view;
    });
  }

  private async checkInside(devices: Record<string, string>): Promise<void> {
    const { has } = this;
    const [cores, totalMiB, ...lines] = (await sh(this.cluster, this.name, SURVEY)).split('\n');
    expect(Number(cores)).toBe(has.cores);
    expect(Number(totalMiB)).toBeLessThan(has.memoryMiB);
    expect(Number(totalMiB)).toBeGreaterThan(has.memoryMiB - this.kernelMiB);
    const places = new Map(lines.map((line) => [line.slice(0, 17), line.slice(18)]));
    expect([...places.keys()].sort()).toEqual(has.nics.map(({ mac }) => mac).sort());
    for (const { mac, address } of has.nics) {
      const place = places.get(mac)!;
      const [, pci = '', ip] = place.split(' ');
      expect(ip).toMatch(address ? `${address}/24` : /^10\.0\.\d+\.15\/24$/);
      expect(Object.values(devices)).toContain(pci.slice('0000:'.length));
      expect(place).toBe(this.seen.get(mac)?.replace('eth?', place.split(' ')[0]!) ?? place);
    }
    for (const [mac, place] of places) this.seen.set(mac, place);
  }

  private async checkHosts(at: string): Promise<void> {
    const { has, wanted } = this;
    for (const [name, host] of Object.entries(this.lan.hosts)) {
      const share = name === at ? 1 : 0;
      expect(await this.api.get(`/v1/hosts/${name}`)).toMatchObject({
        usedCores: share * Math.max(has.cores, wanted.cores),
        usedMemoryMiB: share * Math.max(has.memoryMiB, wanted.memoryMiB),
      });
      const bridged = name === at ? has.nics.filter(({ network }) => network === 'lan') : [];
      expect(await tapsOf(host)).toHaveLength(bridged.length);
      const guarded = [...(await host.rules()).matchAll(/ether saddr != (\S+) drop/g)].map(([, mac]) => mac);
      expect([...new Set(guarded)].sort()).toEqual(bridged.map(({ mac }) => mac).sort());
    }
  }
}

function randomChange(random: Random, { cores, memoryMiB, nics }: Machine): object {
  const added = { addNics: [{ network: random.pick(['default', 'lan']) }] };
  const removed = nics.length === 0 ? added : { removeNics: [random.pick(nics).mac] };
  const sizes = {
    cores: Math.min(4, Math.max(1, cores + random.pick([1, 1, 2, -1]))),
    memoryMiB: Math.min(768, Math.max(128, memoryMiB + random.pick([128, 128, 160, 256, -128, -256]))),
  };
  const wiring = nics.length < 5 ? added : removed;
  return random.pick([
    { cores: sizes.cores },
    { memoryMiB: sizes.memoryMiB },
    wiring,
    removed,
    { ...sizes, ...wiring },
  ]);
}

/** Most moves begin at once after a change, and so race with it. */
export async function playRandomly(history: LiveHistory, seed: number, rounds: number): Promise<void> {
  const random = new Random(seed);
  const told: string[] = [];
  const moves: Record<string, (changes: object) => Promise<void>> = {
    nothing: (changes) => history.change(changes),
    migrate: (changes) => history.change(changes).then(() => history.migrate()),
    suspend: (changes) => history.change(changes).then(() => history.suspend()),
    'while suspended': (changes) => history.suspend(changes),
    'while paused': (changes) => history.whilePaused(changes),
    'kill the agent': (changes) => history.change(changes).then(() => history.killAgent(random.duration(1, 400))),
    restart: (changes) => history.change(changes).then(() => history.restart()),
    'reboot inside': (changes) => history.change(changes).then(() => history.rebootInside()),
    'snapshot and revert': (changes) => history.change(changes).then(() => history.snapshotAndRevert()),
  };
  try {
    await history.create();
    for (let round = 0; round < rounds; round++) {
      const changes = randomChange(random, history.wanted);
      const move = random.pick([...Object.keys(moves), 'migrate', 'migrate', 'kill the agent']);
      told.push(`${JSON.stringify(changes)}, ${move}`);
      await moves[move]!(changes);
      await history.check();
    }
  } catch (error) {
    throw new Error(`The history of seed ${seed} failed at its last step:\n${told.join('\n')}`, { cause: error });
  }
}
