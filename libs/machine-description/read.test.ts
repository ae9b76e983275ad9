import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { BadDescription, type Machine, MAX_DESCRIPTION_BYTES, readDescription, readManifest } from '.';

const MIB = 2 ** 20;
const SAMPLES = ['vmware.ovf', 'virtualbox.ovf', 'ovirt.ovf', 'libvirt.xml', 'proxmox.conf', 'vmware.vmx'];

const sample = (name: string): string => readFileSync(join(__dirname, 'samples', name), 'utf8');

type Edit = readonly [from: string | RegExp, to: string];

function read(name: string, ...edits: Edit[]): Machine {
  const text = edits.reduce((before, [from, to]) => {
    expect(before).toMatch(from);
    return before.replace(from, to);
  }, sample(name));
  return readDescription(name, Buffer.from(text))!;
}

const labelsOf = ({ disks }: Machine): string[] => disks.map(({ label }) => label);

test("VMware's OVF gives the default configuration, disks and NICs by their places, and the guest's UUID", () => {
  expect(read('vmware.ovf')).toEqual({
    ...{ kind: 'ovf', name: 'Payroll Zürich', cores: 4, memoryMiB: 8192, os: 'windows' },
    ...{ firmware: 'uefi', secureBoot: true, tpm: true, diskBus: 'sata', nicModel: 'e1000e' },
    uuid: '1b0a2142-3d2c-5f4e-8091-a2b3c4d5e6f7',
    nics: [{ mac: '00:50:56:a1:0b:2c', network: 'VM Network' }, { network: 'R&D' }],
    disks: [
      { label: 'Hard disk 1', files: [{ name: 'payroll-disk1.vmdk', raw: false }], sizeBytes: 4 * MIB },
      {
        label: 'Hard disk 2',
        files: [{ name: 'payroll%20disk2.vmdk.gz', aliases: ['payroll disk2.vmdk.gz'], raw: false }],
        sizeBytes: 4 * MIB,
      },
      { label: 'Hard disk 3', files: [], sizeBytes: 2048 * MIB },
    ],
    cdroms: [{ file: 'tools.iso' }],
    notes: [
      'The disk bus of Hard disk 1, Hard disk 2 changes from pvscsi to sata, which needs no extra driver.',
      expect.stringMatching(/^Windows may have turned its SATA driver off/),
      expect.stringMatching(/^The NIC model changes from VmxNet3 to e1000e/),
      'NIC 2 was disconnected, and is connected now.',
      expect.stringMatching(/^The UEFI variables are not carried over/),
      expect.stringMatching(/^The TPM is a new one/),
      expect.stringMatching(/^The CD "tools.iso" is not carried over/),
      'The hardware is that of the default configuration, "medium".',
      expect.stringMatching(/^The guest gets no OVF properties, such as "logs.size"/),
    ],
  });
});

test("VirtualBox's OVF 2 takes its NICs, firmware and UUID from VirtualBox's own section", () => {
  expect(read('virtualbox.ovf')).toMatchObject({
    ...{ name: 'wiki', cores: 2, memoryMiB: 1536, os: 'linux', firmware: 'uefi', secureBoot: false, tpm: true },
    ...{ diskBus: 'sata', nicModel: 'virtio', uuid: '7b1e5c3a-92d4-4f60-b8a7-1c2d3e4f5a6b', cdroms: [{}] },
    nics: [
      { mac: '08:00:27:ab:12:cd', network: 'NAT' },
      { mac: '08:00:27:ab:12:ce', network: 'eno1' },
    ],
    disks: [{ label: 'disk1', files: [{ name: 'wiki-disk001.vmdk' }] }],
    notes: [expect.stringContaining('UEFI'), expect.stringContaining('TPM'), 'Not carried over: sound.'],
  });
});

test("oVirt's OVF has its boot disk first, and all disks on that one's bus", () => {
  expect(read('ovirt.ovf')).toMatchObject({
    ...{ name: 'ledger', cores: 6, memoryMiB: 4096, os: 'linux', firmware: 'uefi', secureBoot: true, tpm: false },
    ...{ diskBus: 'scsi', nicModel: 'virtio', nics: [{ mac: '56:6f:1a:2b:00:07', network: 'ovirtmgmt' }] },
    uuid: '5f0c9d2e-1a3b-4c5d-8e7f-90a1b2c3d4e5',
    disks: [
      { label: 'ledger_system', files: [{ name: 'group-b/volume-b', raw: false }] },
      { label: 'ledger_data', files: [{ name: 'group-a/volume-a', raw: true }] },
    ],
    notes: [
      'The disk bus of ledger_data changes from VirtIO to scsi, like the boot disk.',
      expect.stringContaining('UEFI'),
    ],
  });
});

test('a libvirt domain gives the CPUs that are on, all its memory, and each chain of files', () => {
  expect(read('libvirt.xml')).toMatchObject({
    ...{ kind: 'libvirt', name: 'mail', cores: 2, memoryMiB: 4096, os: 'linux', firmware: 'uefi', secureBoot: true },
    ...{ tpm: true, diskBus: 'scsi', nicModel: 'virtio', uuid: '3c9a6f52-7e1d-4b08-a5c4-d2e3f4a5b6c7', cdroms: [{}] },
    nics: [{ mac: '52:54:00:6b:3c:58', network: 'br0', vlan: 42 }],
    disks: [{ label: 'sda' }, { label: 'vda', files: [{ raw: true }] }],
  });
  expect(read('libvirt.xml').disks.flatMap(({ files }) => files.map(({ name }) => name))).toEqual([
    '/var/lib/libvirt/images/mail.snap1',
    '/var/lib/libvirt/images/mail.qcow2',
    '/dev/vg0/mail-spool',
  ]);
});

test('a Proxmox VM is read as it runs, without its snapshots, pending changes and drives of state', () => {
  expect(read('proxmox.conf')).toMatchObject({
    ...{
      kind: 'proxmox',
      name: 'desk-7',
      cores: 6,
      memoryMiB: 6144,
      os: 'windows',
      firmware: 'uefi',
      secureBoot: true,
    },
    ...{ tpm: true, diskBus: 'scsi', nicModel: 'virtio', uuid: '9d8c7b6a-5f4e-4d3c-b2a1-0f9e8d7c6b5a' },
    nics: [
      { mac: 'bc:24:11:5e:7a:01', network: 'vmbr0', vlan: 30 },
      { mac: 'bc:24:11:5e:7a:02', network: 'vmbr1' },
    ],
    disks: [
      { label: 'scsi1', files: [{ name: 'base-900-disk-0/vm-104-disk-1', raw: true }], sizeBytes: 4 * MIB },
      { label: 'scsi0', files: [{ name: '104/vm-104-disk-3.qcow2', raw: false }] },
    ],
    cdroms: [{ file: 'local:iso/virtio-win.iso' }],
    notes: expect.arrayContaining([
      'The disks come as they are now, without the snapshots "before-update".',
      'The changes that were pending in Proxmox are left out.',
      'The unused disks are left out: "local-lvm:vm-104-disk-9".',
      expect.stringMatching(/^The cloud-init drive is not carried over/),
    ]),
  });
});

test('a .vmx gives the devices that are present', () => {
  expect(read('vmware.vmx')).toMatchObject({
    ...{ kind: 'vmx', name: 'Build "old"', cores: 4, memoryMiB: 3072, os: 'linux', firmware: 'bios', diskBus: 'sata' },
    ...{ nicModel: 'e1000e', uuid: '02014d56-0403-0605-0708-090a0b0c0d0e', cdroms: [{ file: undefined }] },
    nics: [{ mac: '00:0c:29:0c:0d:0e', network: 'VM Network' }],
    disks: [{ label: 'scsi0:0', files: [{ name: 'build-000001.vmdk' }] }],
  });
});

test.each<[string, Edit, object]>([
  ['vmware.ovf', ['vmx-19', 'vmx-11'], { uuid: '42210a1b-2c3d-4e5f-8091-a2b3c4d5e6f7' }],
  ['vmware.ovf', ['"efi"', '"bios"'], { firmware: 'bios', secureBoot: false, tpm: false }],
  ['vmware.ovf', ['windows2019srvNext_64Guest', 'darwin19_64Guest'], { os: 'other' }],
  [
    'vmware.ovf',
    ['ovf:size="68096"', 'ovf:size="9" ovf:chunkSize="5"'],
    { disks: [{ files: [{ chunks: { totalBytes: 9 } }] }, {}, {}] },
  ],
  [
    'vmware.ovf',
    ['ovf:diskId="vmdisk3"', '$& ovf:parentRef="vmdisk1"'],
    { disks: [{}, {}, { files: [{ name: 'payroll-disk1.vmdk' }] }] },
  ],
  ['virtualbox.ovf', ['MegaBytes', 'byte*2^30'], { memoryMiB: 1536 * 1024 }],
  ['virtualbox.ovf', ['MegaBytes', 'byte * 10^6'], { memoryMiB: 1465 }],
  ['virtualbox.ovf', ['MegaBytes', 'KB'], { memoryMiB: 2 }],
  ['virtualbox.ovf', ['>AHCI<', '>VirtioSCSI<'], { diskBus: 'scsi' }],
  ['virtualbox.ovf', ['080027AB12CD', 'FFFFFFFFFFFF'], { nics: [{ mac: undefined }, {}] }],
  [
    'virtualbox.ovf',
    [/<vbox:Machine[^]*Machine>/, ''],
    { nicModel: 'e1000e', firmware: 'bios', nics: [{}, { network: 'Bridged' }] },
  ],
  ['libvirt.xml', ["'KiB'>4194304", "'GB'>2"], { memoryMiB: 1908 }],
  ['libvirt.xml', ["'KiB'>4194304", "'G'>2"], { memoryMiB: 2048 }],
  ['libvirt.xml', ["<boot order='1'/>", ''], { diskBus: 'virtio' }],
  ['libvirt.xml', ["model='virtio-scsi'", "model='lsilogic'"], { diskBus: 'sata' }],
  ['libvirt.xml', ['VARS_4M.ms', 'VARS_4M'], { firmware: 'uefi', secureBoot: false }],
  ['libvirt.xml', ['debian.org/debian/12', 'microsoft.com/win/11'], { os: 'windows' }],
  ['libvirt.xml', ["<model type='virtio'/>", ''], { nicModel: 'e1000e' }],
  ['proxmox.conf', ['scsihw: virtio-scsi-single\n', ''], { diskBus: 'sata' }],
  ['proxmox.conf', ['memory: 6144', 'memory: current=2048\nvcpus: 5'], { memoryMiB: 2048, cores: 5 }],
  ['proxmox.conf', [/boot: .*/, 'boot: cdn\nbootdisk: scsi1'], { disks: [{ label: 'scsi1' }, {}] }],
  ['proxmox.conf', [/boot: .*/, ''], { disks: [{ label: 'scsi0' }, {}] }],
  [
    'proxmox.conf',
    ['virtio=BC', 'model=vmxnet3,macaddr=BC'],
    { nicModel: 'e1000e', nics: [{ mac: 'bc:24:11:5e:7a:01' }, {}] },
  ],
  ['proxmox.conf', ['bios: ovmf', 'bios: OVMF'], { firmware: 'uefi' }],
  ['proxmox.conf', ['keys=1', 'keys=0'], { secureBoot: false }],
  [
    'proxmox.conf',
    [/uuid=.*/, 'uuid=auto'],
    { uuid: undefined, notes: expect.arrayContaining([expect.stringContaining('new UUID')]) },
  ],
  ['proxmox.conf', ['name: desk-7', 'name: a\x1b[2Jb'], { name: 'a\\u001b[2Jb' }],
])('%s with %p is read to match', (name, edit, expected) => {
  expect(read(name, edit)).toMatchObject(expected);
});

test("VMware's boot order comes before the order of places", () => {
  const order = '<vmw:BootOrderSection vmw:instanceId="5" vmw:type="disk"/>';
  expect(labelsOf(read('vmware.ovf', ['<ProductSection>', `${order}$&`]))).toEqual([
    'Hard disk 2',
    'Hard disk 1',
    'Hard disk 3',
  ]);
});

test('prefixes mean nothing', () => {
  expect(read('vmware.ovf', [/\b(ovf|rasd|vmw)(?=:[A-Za-z]|=)/g, 'ns$1'], [/<(\/?)(?=[A-Z])/g, '<$1e:'])).toEqual(
    read('vmware.ovf'),
  );
});

test.each(SAMPLES)('%s reads the same as Windows saves it', (name) => {
  const text = `\ufeff${sample(name).replaceAll('\n', '\r\n')}`;
  for (const encoding of ['utf8', 'utf16le'] as const)
    expect(readDescription(name, Buffer.from(text, encoding))).toEqual(read(name));
});

test("an OVF's disk with no name goes by its id", () => {
  const machine = read('vmware.ovf', ['<rasd:ElementName>Hard disk 2</rasd:ElementName>', '']);
  expect(labelsOf(machine)).toEqual(['Hard disk 1', 'vmdisk2', 'Hard disk 3']);
});

test('an older encoding is read if the file names it, and is otherwise refused', () => {
  const text = sample('vmware.vmx').replace('Build', 'Büro');
  expect(readDescription('a.vmx', Buffer.from(text.replace('UTF-8', 'windows-1252'), 'latin1'))?.name).toBe(
    'Büro "old"',
  );
  expect(() => readDescription('a.vmx', Buffer.from(text, 'latin1'))).toThrow('a.vmx: it is neither UTF-8 nor UTF-16');
});

test.each<[string, Edit, string]>([
  ['vmware.ovf', ['<Envelope', '<!DOCTYPE e [<!ENTITY a "b">]>\n$&'], 'line 3: it has a DTD or an entity'],
  ['vmware.ovf', [/<ProductSection>[^]*/, ''], 'it ends inside an element, so it may be cut short'],
  ['vmware.ovf', ['</References>', '</Reference>'], 'line 9: it is not well-formed XML'],
  ['vmware.ovf', ['<References>', `${'<a>'.repeat(9_000)}${'</a>'.repeat(9_000)}$&`], 'nested over 64 deep'],
  ['vmware.ovf', ['<References>', `<!--${' '.repeat(MAX_DESCRIPTION_BYTES)}-->$&`], 'it is over 4 MiB'],
  ['vmware.ovf', ['<References>', `${'<a/>'.repeat(20_000)}$&`], 'it has over 20000 elements'],
  ['vmware.ovf', ['<References>', `$&${'<File/>'.repeat(300)}`], 'it has over 256 files'],
  ['vmware.vmx', ['"3072"', `${' '.repeat(100_000)}x"`], 'line 8: memsize must be a whole number'],
  ['vmware.ovf', ['byte * 2^20', 'furlongs'], 'line 12: "furlongs" is not a unit of size'],
  ['vmware.ovf', ['byte * 2^20', 'byte * 2^9999'], 'line 12: the capacity must be a size'],
  ['vmware.ovf', ['>8192<', '>lots<'], 'line 60: the memory must be a size above 0 and below 8 PiB, not "lots"'],
  ['vmware.ovf', ['ovf:fileRef="file1"', 'ovf:fileRef="file9"'], 'line 12: the file "file9" is not in the References'],
  ['vmware.ovf', ['disk/vmdisk2', 'disk/vmdisk9'], '"ovf:/disk/vmdisk9" is not in the DiskSection'],
  ['vmware.ovf', ['ovf:id="file2"', 'ovf:id="file1"'], 'line 6: it has the same id as the one on line 5'],
  ['vmware.ovf', ['ovf:diskId="vmdisk1"', '$& ovf:parentRef="vmdisk1"'], 'or is its own'],
  [
    'vmware.ovf',
    [/<VirtualSystem [^]*<\/VirtualSystem>/, '<VirtualSystemCollection>$&$&</VirtualSystemCollection>'],
    'it holds 2 machines',
  ],
  ['virtualbox.ovf', ['OSType="Debian_64"', 'OSType="Debian_arm64"'], 'drover runs x86 guests'],
  ['libvirt.xml', ['x86_64', 'aarch64'], 'line 16: the machine is for "aarch64"'],
  ['libvirt.xml', ["current='2'", "current='0'"], 'line 14: the number of CPUs must be a whole number above 0'],
  ['libvirt.xml', ["<source dev='/dev/vg0/mail-spool'/>", ''], 'line 21: the disk "vda" names no file'],
  ['libvirt.xml', ["<boot order='1'/>", "<encryption format='luks'/>"], 'the disk "sda" is encrypted'],
  ['libvirt.xml', [/device='disk'/g, "device='floppy'"], 'libvirt.xml: the machine has no disk'],
  ['proxmox.conf', ['bios: ovmf', 'bios: ovmf.'], 'line 3: "ovmf." is not a firmware'],
  ['proxmox.conf', ['cores: 3', 'cores 3'], 'proxmox.conf, line 5: expected "key: value", not "cores 3"'],
  ['proxmox.conf', ['memory: 6144', 'memory: 6G'], 'line 11: memory must be a whole number above 0, not "6G"'],
  ['proxmox.conf', ['memory: 6144', 'memory: 6,144'], 'line 11: memory must be one number'],
  ['proxmox.conf', ['agent: 1', 'rootfs: local:subvol-104-disk-0'], 'it describes a container'],
  ['vmware.vmx', ['scsi0:0.fileName', 'scsi0:0.other'], 'line 12: the disk scsi0:0 names no file'],
  ['vmware.vmx', [/config[^]*/, 'encryption.keySafe = "vmware:key"'], 'it is encrypted'],
])('a fault in %s is named (%#)', (name, edit, message) => {
  expect(() => read(name, edit)).toThrow(message);
});

test.each(['', 'Read me first.\nnet0: is the NIC\nThat is all.\nReally.', '<html><body/></html>', '{"a":1}', '\0\x01'])(
  '%j is no description',
  (text) => expect(readDescription('file', Buffer.from(text))).toBeUndefined(),
);

test('no cut or change in a description does worse than have it refused', () => {
  const change = fc.tuple(
    fc.constantFrom(...SAMPLES),
    fc.nat(),
    fc.nat(200),
    fc.string({ unit: fc.constantFrom(...'<>/"=:,&0-a \n'), maxLength: 3 }),
  );
  fc.assert(
    fc.property(change, ([name, place, length, added]) => {
      const text = sample(name);
      const at = place % text.length;
      try {
        readDescription(name, Buffer.from(text.slice(0, at) + added + text.slice(at + length)));
      } catch (error) {
        expect(error).toBeInstanceOf(BadDescription);
      }
    }),
    { numRuns: 300 },
  );
});

test('a manifest is read as each tool writes it', () => {
  const [short, long] = ['A'.repeat(40), 'b'.repeat(64)];
  const text = `SHA1 (a (1).ovf) = ${short}\r\nSHA256(b.vmdk)= ${long}\n\nSHA2-256(c)= ${long}\n`;
  expect(readManifest('a.mf', Buffer.from(text))).toEqual([
    { name: 'a (1).ovf', algorithm: 'sha1', hex: short.toLowerCase() },
    { name: 'b.vmdk', algorithm: 'sha256', hex: long },
    { name: 'c', algorithm: 'sha256', hex: long },
  ]);
  expect(() => readManifest('a.mf', Buffer.from(`\nSHA256(b)= ${short}`))).toThrow('a.mf, line 2: expected');
});
