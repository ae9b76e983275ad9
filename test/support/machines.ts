// A network namespace with files of its own, on which a root shell may add users and write to /etc. It looks like a
// machine just after `npm run setup` in /opt/drover. The rest of the real root file system is read-only there.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ensureHelper } from '#libs/jail';
import { ensureGuests } from '../../apps/launcher/setup';
import type { Lab, Namespace } from './namespaces';
import { type Program, ROOT } from './program';

/** Folders of the lab, by the path at which a machine sees each. */
export type Mounts = Readonly<Record<string, string>>;

// All is gathered in a tmpfs before any folder is covered, since the checkout and the lab may lie in one of those.
const BOOT = `
  own=$1 checkout=$2 node=$3 tiny=$4 kernel=$5 initrd=$6 watchdog=$7 jail=$8; shift 8
  umask 022
  mkdir -p "$own/stage" && mount -t tmpfs -o mode=755 stage "$own/stage" && cd "$own/stage"
  lend() { mkdir -p "$(dirname "$2")"; if [ -d "$1" ]; then mkdir -p "$2"; else touch "$2"; fi; mount --bind -o "$3" "$1" "$2"; }
  for part in bin deploy dist guest hook-tools native node_modules package.json; do lend "$checkout/$part" opt/drover/$part ro; done
  for built in "$tiny" "$kernel" "$initrd" "$watchdog" "$jail"; do lend "$built" "root/.cache/drover/$(basename "$built")" ro; done
  lend "$node" usr/local/bin/node ro
  libraries=$(dirname "$node")/../lib
  if ls "$libraries"/libnode.so* >/dev/null 2>&1; then mount --bind -o ro "$libraries" /usr/local/lib; fi
  install "$checkout/test/support/systemctl.js" usr/local/bin/systemctl
  ln -s /opt/drover/bin/drover.js usr/local/bin/drover
  mkdir -p "$own/state" && lend "$own/state" var/lib rw
  cp -a /etc etc && rm -rf etc/drover* etc/postgresql/* etc/systemd/system/drover*
  sed -i -E '/^drover(-qemu)?:/d' etc/passwd etc/shadow etc/group etc/gshadow
  mkdir -p run srv var/cache var/log && mkdir -m 1777 tmp
  install -d -o postgres -g postgres var/lib/postgresql run/postgresql var/log/postgresql
  while [ $# -gt 0 ]; do lend "$2" ".$1" rw; shift 2; done
  for folder in etc opt root run srv usr/local/bin var/cache var/lib var/log tmp; do mount -n -c --rbind $folder /$folder; done
  mount -n -o remount,bind,ro /
  echo "booted $$"
  exec sleep infinity`;

const ENVIRONMENT = ['PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', 'HOME=/root'];

export class Machine {
  private constructor(
    readonly address: string,
    private readonly namespace: Namespace,
    private readonly pid: string,
  ) {}

  static async boot(address: string, namespace: Namespace, dir: string, mounts: Mounts): Promise<Machine> {
    const built = [
      ...(await ensureGuests(() => undefined)),
      await ensureHelper('watchdog'),
      await ensureHelper('jail'),
    ];
    const args = [dir, ROOT, process.execPath, ...built, ...Object.entries(mounts).flat()];
    const holder = namespace.spawn(['unshare', '--mount', '--propagation=private', 'sh', '-ec', BOOT, 'boot', ...args]);
    return new Machine(address, namespace, (await holder.prints(/booted (\d+)\n/))[1]);
  }

  spawn(command: readonly string[]): Program {
    return this.namespace.spawn(['nsenter', '--mount', '--target', this.pid, 'env', '-i', ...ENVIRONMENT, ...command]);
  }

  /** The output of lines of bash that all have to succeed. A failure shows the ends of the machine's logs. */
  async sh(script: string): Promise<string> {
    const { status, stdout, stderr } = await this.spawn([
      'timeout',
      '200',
      'bash',
      '-e',
      '-o',
      'pipefail',
      '-c',
      script,
    ]).ended;
    if (status === 0) return stdout;
    const logs = await this.spawn(['sh', '-c', 'tail -n 8 /var/log/*.log /var/log/postgresql/*']).ended;
    throw new Error(`On ${this.address}, this ended with ${status}:\n${script}\n${stdout}${stderr}\n${logs.stdout}`);
  }
}

/** Machines on one switch, in 10.0.0.0/24, with no route out. */
export class Site {
  private constructor(
    private readonly lab: Lab,
    private readonly hub: Namespace,
  ) {}

  static async open(lab: Lab): Promise<Site> {
    const hub = await lab.add('switch');
    await hub.ip('link add switch up type bridge');
    return new Site(lab, hub);
  }

  folder(name: string): string {
    const path = join(this.lab.dir, name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  async add(number: number, mounts: Mounts = {}): Promise<Machine> {
    const [name, address] = [`m${number}`, `10.0.0.${number}`];
    const namespace = await this.lab.add(name);
    await this.hub.ip(`link add ${name} up master switch type veth peer name eth0 netns ${namespace.name}`);
    await namespace.ip(`address add ${address}/24 dev eth0`, 'link set eth0 up');
    return Machine.boot(address, namespace, this.folder(name), mounts);
  }
}
