import { parse } from 'yaml';
import { bridgeNic, runWith, userNic } from '../../../network/runs.testing';
import { seedFiles } from './cloud-init-seed';

const read = (text: string | undefined): unknown => parse(text!, { version: '1.1' });

test('names and keys stay text, whatever YAML would make of them', () => {
  const sshKeys = [
    'ssh-ed25519 AAAA a: "b" #c \\n',
    'x\nlocal-hostname: evil',
    `${'é😀 '.repeat(60)}\u0085\u2028\u007f`,
  ];
  const metaData = seedFiles(runWith([], { name: 'no', sshKeys }))['meta-data'];
  expect(read(metaData)).toEqual({ 'instance-id': 'the-instance', 'local-hostname': 'no', 'public-keys': sshKeys });
  expect(metaData).not.toMatch(/[\u007f-\u009f\u2028]/);
});

test('user data is passed on untouched', () => {
  const userData = '\uFEFF#cloud-config\r\nruncmd: [$(reboot)]';
  expect(seedFiles(runWith([], { userData }))['user-data']).toBe(userData);
});

test('each NIC is matched by its MAC, and the earliest has the best default route', () => {
  // Left bare, such a MAC is a number in base 60.
  const [first, second, third] = ['52:54:00:12:34:01', '52:54:00:12:34:02', '52:54:00:12:34:03'] as const;
  const files = seedFiles(
    runWith([
      bridgeNic(first, { ip: { address: '10.9.0.2', prefix: 24, gateway: '10.9.0.1' }, dns: ['10.9.0.53', 'a\nb'] }),
      userNic(second),
      bridgeNic(third, { ip: { address: '10.8.0.2', prefix: 16, gateway: null } }),
    ]),
  );
  expect(read(files['network-config'])).toEqual({
    version: 2,
    ethernets: {
      eth0: {
        match: { macaddress: first },
        'set-name': 'eth0',
        addresses: ['10.9.0.2/24'],
        routes: [{ to: '0.0.0.0/0', via: '10.9.0.1', metric: 100 }],
        nameservers: { addresses: ['10.9.0.53'] },
      },
      eth1: {
        match: { macaddress: second },
        'set-name': 'eth1',
        dhcp4: true,
        'dhcp4-overrides': { 'route-metric': 200 },
      },
      eth2: { match: { macaddress: third }, 'set-name': 'eth2', addresses: ['10.8.0.2/16'] },
    },
  });
  expect(files.nics).toBe(
    `${first} 100 10.9.0.2/24 10.9.0.1 10.9.0.53\n${second} 200 dhcp -\n${third} 300 10.8.0.2/16 -\n`,
  );
});
