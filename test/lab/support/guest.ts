import { api, machineOf, shows } from './cluster';
import { type Machine, patiently } from './machine';

/** Appends numbered records, syncs each, and only then notes its number. It carries on where an earlier boot left off. */
const WRITE_JOURNAL = `
  touch /journal
  n=$(wc -l </journal) boot=$(cat /proc/sys/kernel/random/boot_id)
  while n=$((n + 1)) && echo "$n $boot" >>/journal && sync /journal; do
    echo $n >/run/next && mv /run/next /run/synced
    sleep 1
  done`;

/** A `tiny` guest. */
export class Guest {
  readonly path = `/v1/instances/${this.name}`;

  constructor(readonly name: string) {}

  ask(request: object): Promise<any> {
    return api.post('/v1/instances', { name: this.name, image: 'tiny', memoryMiB: 128, ...request });
  }

  async create(request: object = {}): Promise<void> {
    await this.ask(request);
    await this.answers();
  }

  shows(fields: object): Promise<any> {
    return shows(this.path, fields);
  }

  async machine(): Promise<Machine> {
    return machineOf(await api.get(this.path));
  }

  /** Sends an action, and waits for the state that it leads to. */
  async does(action: string, state: string, body: object = {}): Promise<any> {
    await api.post(`${this.path}/${action}`, body);
    return this.shows({ state });
  }

  async migrateTo({ name }: Machine): Promise<void> {
    expect(await this.does('migrate', 'running', { host: name })).toMatchObject({ host: name, reason: null });
  }

  /** The output of a script that has to succeed in it. */
  async sh(script: string): Promise<string> {
    const result = await api.post(`${this.path}/exec`, { command: ['sh', '-c', script] });
    expect(result).toMatchObject({ exitCode: 0, stderr: '' });
    return result.stdout.trim();
  }

  /** Gives the id of its boot. */
  async answers(): Promise<string> {
    await this.shows({ state: 'running' });
    return patiently(() => this.sh('cat /proc/sys/kernel/random/boot_id'));
  }

  async startJournal(): Promise<void> {
    await this.sh(`setsid sh -c '${WRITE_JOURNAL}' </dev/null >/dev/null 2>&1 &`);
    await this.writesOn();
  }

  /** Waits until it has synced another record, and gives that one's number. */
  async writesOn(): Promise<number> {
    const synced = async () => Number(await this.sh('cat /run/synced'));
    const before = await patiently(synced);
    return patiently(async () => {
      const now = await synced();
      expect(now).toBeGreaterThan(before);
      return now;
    });
  }

  /** Its disk, and not its cache, must have every record up to `synced`, each once, and no boot's after a later one's. */
  async expectJournal(synced: number): Promise<void> {
    const text = await this.sh('echo 3 >/proc/sys/vm/drop_caches; cat /journal');
    const records = text.split('\n').map((line) => line.split(' '));
    expect(records.length).toBeGreaterThanOrEqual(synced);
    expect(records.map(([number]) => Number(number))).toEqual(records.map((_, index) => index + 1));
    const boots = records.map(([, boot]) => boot).filter((boot, index, all) => boot !== all[index - 1]);
    expect(boots).toEqual([...new Set(boots)]);
    expect(await this.sh('dmesg')).not.toMatch(/I\/O error|EXT4-fs error/);
  }
}
