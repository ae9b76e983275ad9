// The NoCloud data source: what a guest learns of itself at boot.
import { mkdir, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { NicSpec, Run, RunSpec } from '#libs/control';
import { showToQemu } from '#libs/jail';
import { nicPlacesOf } from '../../../network';
import { RUN_FILES } from '../../../runs/run-folder';

/** QEMU presents the folder as a FAT volume; `floppy` leaves out the partition table. A writable one bars migration. */
export const seedVolume = (node: string): object => ({
  driver: 'vvfat',
  'node-name': node,
  dir: RUN_FILES.seed,
  label: 'CIDATA',
  floppy: true,
  'read-only': true,
});

/** One DNS label, whatever the name holds. */
const hostNameOf = (name: string): string =>
  name
    .replace(/[^a-z0-9-]+/gi, '-')
    .slice(0, 63)
    .replace(/^-+|-+$/g, '') || 'guest';

/** YAML 1.1 refuses these, or reads them as line ends, even between quotes. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g;

/** cloud-init reads YAML 1.1, where a bare `no` is false and a MAC may be a number. So every value is quoted. */
const toYaml = (value: object): string =>
  stringify(value, {
    defaultStringType: 'QUOTE_DOUBLE',
    defaultKeyType: 'PLAIN',
    doubleQuotedAsJSON: true,
    lineWidth: 0,
  }).replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Of several default routes, the earliest NIC's wins. */
const metricOf = (index: number): number => 100 * (index + 1);

const nameServersOf = ({ dns }: NicSpec): string[] => dns.filter((server) => isIP(server) !== 0);

function addressing({ ip }: NicSpec, metric: number): object {
  if (!ip) return { dhcp4: true, 'dhcp4-overrides': { 'route-metric': metric } };
  const routes = ip.gateway === null ? undefined : [{ to: '0.0.0.0/0', via: ip.gateway, metric }];
  return { addresses: [`${ip.address}/${ip.prefix}`], routes };
}

/** Version 2. Each NIC is given a name, since not all of cloud-init's renderers can match by MAC alone. */
function networkConfig(spec: RunSpec): object {
  const places = nicPlacesOf(spec);
  const ethernets = spec.nics.map((nic, index): [string, object] => {
    const name = `eth${places[index]?.number ?? index}`;
    const servers = nameServersOf(nic);
    const nameservers = servers.length > 0 ? { addresses: servers } : undefined;
    const match = { macaddress: nic.mac };
    return [name, { match, 'set-name': name, ...addressing(nic, metricOf(index)), nameservers }];
  });
  return { version: 2, ethernets: Object.fromEntries(ethernets) };
}

/** The same for a shell to read: `MAC METRIC ADDRESS/PREFIX|dhcp GATEWAY|- NAME_SERVER...`. */
function nicLine(nic: NicSpec, index: number): string {
  const { mac, ip } = nic;
  const address = ip ? `${ip.address}/${ip.prefix}` : 'dhcp';
  return `${[mac, metricOf(index), address, ip?.gateway ?? '-', ...nameServersOf(nic)].join(' ')}\n`;
}

export function seedFiles({ instance, spec }: Run): Record<string, string> {
  const keys = spec.sshKeys.length > 0 ? spec.sshKeys : undefined;
  const id = spec.identity?.cloudInitId ?? instance;
  return {
    'meta-data': toYaml({ 'instance-id': id, 'local-hostname': hostNameOf(spec.name), 'public-keys': keys }),
    'user-data': spec.userData ?? '',
    'network-config': toYaml(networkConfig(spec)),
    nics: spec.nics.map(nicLine).join(''),
  };
}

export async function writeSeed(folder: string, run: Run): Promise<void> {
  await mkdir(folder, { mode: 0o700 });
  for (const [name, content] of Object.entries(seedFiles(run))) {
    await writeFile(join(folder, name), content);
    await showToQemu(join(folder, name), 'file');
  }
  await showToQemu(folder, 'folder');
}
