// Machines as other platforms hand them over, each with `tiny` on its first disk and some words on its second.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import { sh } from './guests';

export type Foreign = { folder: string; file: string; name: string; uuid: string | null; macs: string[] };

const WORDS = 'the data of its second disk';

export const qemuImg = (...args: string[]) => execFileSync('qemu-img', args, { encoding: 'utf8' });

/** Gives a function that writes its first or second disk there, in a format. */
async function disksIn(folder: string) {
  mkdirSync(folder, { recursive: true });
  const data = `${folder}.data`;
  writeFileSync(data, `${WORDS}\n`);
  truncateSync(data, 8 << 20);
  const sources = [
    ['qcow2', await ensureTinyImage(() => undefined)],
    ['raw', data],
  ] as const;
  return (which: 0 | 1, name: string, ...format: string[]) => {
    qemuImg('convert', '-f', sources[which][0], '-O', ...format, sources[which][1], join(folder, name));
    return JSON.parse(qemuImg('info', '--output=json', join(folder, name)))['virtual-size'] as number;
  };
}

const item = (fields: object) =>
  `<Item>${Object.entries(fields)
    .map(([name, value]) => `<rasd:${name}>${value}</rasd:${name}>`)
    .join('')}</Item>`;

/** From VMware, with an LSI controller and a vmxnet3. So it gets SATA and an e1000e. */
export async function makeOva(folder: string): Promise<Foreign> {
  const write = await disksIn(folder);
  const sizes = ([0, 1] as const).map((n) =>
    write(n, `shop-disk${n + 1}.vmdk`, 'vmdk', '-o', 'subformat=streamOptimized'),
  );
  const [uuid, mac] = ['564d9f3a-0b1c-4d2e-8f40-5a6b7c8d9e0f', '00:50:56:3a:00:01'];
  const ovf = `<?xml version="1.0" encoding="UTF-8"?>
<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1" xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1"
  xmlns:rasd="http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData"
  xmlns:vmw="http://www.vmware.com/schema/ovf">
<References>${sizes.map((_, n) => `<File ovf:id="file${n}" ovf:href="shop-disk${n + 1}.vmdk"/>`).join('')}</References>
<DiskSection>${sizes.map((size, n) => `<Disk ovf:diskId="disk${n}" ovf:fileRef="file${n}" ovf:capacity="${size}"/>`).join('')}</DiskSection>
<NetworkSection><Network ovf:name="VM Network"/></NetworkSection>
<VirtualSystem ovf:id="Shop Front"><Name>Shop Front</Name>
<OperatingSystemSection ovf:id="96" vmw:osType="debian11_64Guest"/>
<VirtualHardwareSection><System><VirtualSystemType>vmx-19</VirtualSystemType></System>
${item({ InstanceID: 1, ResourceType: 3, VirtualQuantity: 1 })}
${item({ AllocationUnits: 'byte * 2^20', InstanceID: 2, ResourceType: 4, VirtualQuantity: 256 })}
${item({ Address: 0, InstanceID: 3, ResourceSubType: 'lsilogic', ResourceType: 6 })}
${sizes.map((_, n) => item({ AddressOnParent: n, HostResource: `ovf:/disk/disk${n}`, InstanceID: 4 + n, Parent: 3, ResourceType: 17 })).join('\n')}
${item({ Address: mac, Connection: 'VM Network', InstanceID: 6, ResourceSubType: 'VmxNet3', ResourceType: 10 })}
<vmw:Config ovf:required="false" vmw:key="uuid" vmw:value="${uuid}"/>
</VirtualHardwareSection></VirtualSystem></Envelope>`;
  writeFileSync(join(folder, 'shop.ovf'), ovf);
  const disks = ['shop-disk1.vmdk', 'shop-disk2.vmdk'];
  const sums = ['shop.ovf', ...disks].map(
    (name) => `SHA256(${name})= ${hash('sha256', readFileSync(join(folder, name)))}\n`,
  );
  writeFileSync(join(folder, 'shop.mf'), sums.join(''));
  execFileSync('tar', ['-C', folder, '-cf', join(folder, 'shop.ova'), 'shop.ovf', 'shop.mf', ...disks]);
  // A guest of VMware's reads the first three parts of its UUID with their bytes reversed.
  return {
    folder,
    file: join(folder, 'shop.ova'),
    name: 'Shop-Front',
    uuid: '3a9f4d56-1c0b-2e4d-8f40-5a6b7c8d9e0f',
    macs: [mac],
  };
}

export async function makeDomain(folder: string): Promise<Foreign> {
  const write = await disksIn(folder);
  write(0, 'mail.qcow2', 'qcow2');
  write(1, 'mail-data.img', 'raw');
  const [uuid, macs] = ['7b1f0c52-3d4e-4a6b-9c8d-0e1f2a3b4c5d', ['52:54:00:3a:00:02', '52:54:00:3a:00:03']];
  const disk = (type: string, file: string, dev: string) =>
    `<disk type='file' device='disk'><driver name='qemu' type='${type}'/><source file='/var/lib/libvirt/images/${file}'/><target dev='${dev}' bus='virtio'/></disk>`;
  const xml = `<domain type='kvm'>
  <name>mail</name><uuid>${uuid}</uuid><memory unit='KiB'>131072</memory><vcpu>1</vcpu>
  <os><type arch='x86_64' machine='pc-q35-7.2'>hvm</type><boot dev='hd'/></os>
  <devices>
    ${disk('qcow2', 'mail.qcow2', 'vda')}
    ${disk('raw', 'mail-data.img', 'vdb')}
    <interface type='network'><mac address='${macs[0]}'/><source network='default'/><model type='virtio'/></interface>
    <interface type='bridge'><mac address='${macs[1]}'/><source bridge='br7'/><model type='virtio'/></interface>
  </devices>
</domain>`;
  writeFileSync(join(folder, 'mail.xml'), xml);
  return { folder, file: join(folder, 'mail.xml'), name: 'mail', uuid, macs };
}

/** It has UEFI. */
export async function makeProxmox(folder: string): Promise<Foreign> {
  const write = await disksIn(folder);
  write(0, 'vm-104-disk-1.qcow2', 'qcow2');
  write(1, 'vm-104-disk-2.raw', 'raw');
  const [uuid, mac] = ['c2a4e6f8-1357-49bd-8ace-024681357900', 'bc:24:11:3a:00:04'];
  const lines = [
    ...['bios: ovmf', 'boot: order=scsi0;net0', 'cores: 1', 'efidisk0: local-lvm:vm-104-disk-0,efitype=4m,size=4M'],
    ...['memory: 512', 'name: wiki', `net0: virtio=${mac.toUpperCase()},bridge=vmbr0,firewall=1`, 'ostype: l26'],
    ...['scsi0: local:104/vm-104-disk-1.qcow2,iothread=1', 'scsi1: local-lvm:vm-104-disk-2,size=8M'],
    ...['scsihw: virtio-scsi-single', `smbios1: uuid=${uuid}`],
  ];
  writeFileSync(join(folder, '104.conf'), `${lines.join('\n')}\n`);
  return { folder, file: join(folder, '104.conf'), name: 'wiki', uuid, macs: [mac] };
}

/** Boots it, and looks from inside. */
export async function expectItself(cluster: TestCluster, { name, uuid, macs }: Foreign): Promise<void> {
  await cluster.api.post(`/v1/instances/${name}/start`);
  await cluster.api.reaches(name, 'running');
  await eventually(() => sh(cluster, name, 'true'), 180_000);
  const seen = `cat /sys/class/dmi/id/product_uuid /sys/class/net/eth*/address; head -n 1 /dev/disk/by-id/*disk1; findfs LABEL=CIDATA 2>/dev/null || echo no seed`;
  expect((await sh(cluster, name, seen)).split('\n')).toEqual([uuid, ...macs, WORDS, 'no seed']);
  await cluster.api.delete(`/v1/instances/${name}?purge=true`);
  await eventually(async () => expect((await cluster.api.send('GET', `/v1/instances/${name}`)).status).toBe(404));
}

/** What the pools of folders hold, on all hosts. */
export function storedIn({ dir }: TestCluster): string[] {
  const homes = [join(dir, 'shared'), ...readdirSync(join(dir, 'hosts')).map((host) => join(dir, 'hosts', host))];
  return homes
    .map((home) => join(home, 'disks'))
    .flatMap((disks) => (existsSync(disks) ? readdirSync(disks).map((name) => join(disks, name)) : []));
}

export async function expectNothingLeft(cluster: TestCluster): Promise<void> {
  await eventually(() => expect(storedIn(cluster)).toEqual([]));
  for (const what of ['instances', 'volumes', 'trash'])
    expect((await cluster.api.get(`/v1/${what}?allProjects=true`)).items).toEqual([]);
}
