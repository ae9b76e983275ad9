// Boots Debian with the real cloud-init, which learns everything from drover's seed, and logs in to it by SSH.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runProgram } from '#libs/runtime';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { BUILD_TIMEOUT_MS, ensureDebianImage } from '../support/debian-image';

const BOOT_TIMEOUT_MS = 15 * 60_000;
const MAC = '52:54:00:12:34:59';

const userData = `#cloud-config
write_files:
  - { path: /etc/greeting, content: "grüezi: $HOME\\n" }
runcmd:
  - hostname >>/etc/greeting
`;

const cluster = sharedCluster(['--hosts', '1']);
const keyFile = (name: string) => join(cluster.scratch, name);

beforeAll(async () => {
  const image = await ensureDebianImage();
  for (const key of ['given', 'other']) await runProgram('ssh-keygen', ['-t', 'ed25519', '-N', '', '-f', keyFile(key)]);
  expect(await cluster.cli('image', 'upload', 'debian', image)).toMatchObject({ status: 0 });
}, BUILD_TIMEOUT_MS);

describe.each(['bios', 'uefi'])('under %s', (firmware) => {
  const name = `cloud-${firmware}`;

  function ssh(key: string, command: string) {
    const options = [
      ...['BatchMode=yes', 'IdentitiesOnly=yes', 'IdentityAgent=none', 'ConnectTimeout=60'],
      ...['StrictHostKeyChecking=accept-new', `UserKnownHostsFile=${keyFile(`${name}.known`)}`],
    ].flatMap((option) => ['-o', option]);
    const login = ['--identity', keyFile(key), '--user', 'debian', ...options];
    return cluster.cli('instance', 'ssh', name, ...login, '--', command);
  }

  async function sh(command: string): Promise<string> {
    const outcome = await ssh('given', command);
    expect(outcome).toMatchObject({ status: 0 });
    return outcome.stdout.trim();
  }

  beforeAll(async () => {
    await cluster.api.running(name, {
      driver: 'qemu',
      image: 'debian',
      firmware,
      memoryMiB: 512,
      diskMiB: 2048,
      nics: [{ mac: MAC }],
      forwards: [{ guestPort: 22 }],
      sshKeys: [readFileSync(keyFile('given.pub'), 'utf8').trim()],
      userData,
    });
    // Each try starts two programs, which an emulated guest would have to share its core with.
    await eventually(() => sleep(5000).then(() => sh('cloud-init status --wait')), BOOT_TIMEOUT_MS - 120_000);
  }, BOOT_TIMEOUT_MS);

  afterAll(async () => {
    const { id } = await cluster.api.delete(`/v1/instances/${name}`);
    await cluster.api.reaches(id, 'destroyed');
  });

  test('the given key logs in to a guest with the right name and firmware, and another key does not', async () => {
    expect(await sh('hostname; test -d /sys/firmware/efi && echo uefi || echo bios')).toBe(`${name}\n${firmware}`);
    expect(await ssh('other', 'true')).toMatchObject({
      status: 255,
      stderr: expect.stringContaining('Permission denied'),
    });
  });

  test('cloud-init took the instance id from NoCloud, and ran the user data', async () => {
    const { id } = await cluster.api.get(`/v1/instances/${name}`);
    expect(await sh('cat /run/cloud-init/cloud-id /var/lib/cloud/data/instance-id')).toBe(`nocloud\n${id}`);
    expect(await sh('cat /etc/greeting')).toBe(`grüezi: $HOME\n${name}`);
  });

  test("the network config is drover's, with the route through its host", async () => {
    // What cloud-init makes up when it is given no config has no metric.
    expect(await sh('sudo cat /etc/netplan/50-cloud-init.yaml')).toContain('route-metric: 100');
    expect(await sh('ip address show eth0')).toMatch(new RegExp(`ether ${MAC} .*inet 10\\.0\\.2\\.15/24 `, 's'));
    expect(await sh('ip -4 route show default')).toBe(
      'default via 10.0.2.2 dev eth0 proto dhcp src 10.0.2.15 metric 100',
    );
  });

  test('the root file system has grown from 1 GiB to fill its disk', async () => {
    expect(parseInt(await sh('df -BM --output=size / | tail -1'))).toBeGreaterThan(1800);
  });

  test('with no guest agent, exec says how to add one, and the address comes from the lease', async () => {
    const exec = { command: ['true'], timeoutSeconds: 2 };
    const { status, body } = await cluster.api.send('POST', `/v1/instances/${name}/exec`, exec);
    expect(status).toBeGreaterThanOrEqual(400);
    expect(body.detail).toMatch(/no guest agent.*packages: \[qemu-guest-agent\]/);
    await cluster.api.shows(`/v1/instances/${name}`, { addresses: ['10.0.2.15'], poll: { error: null } });
  });
});
