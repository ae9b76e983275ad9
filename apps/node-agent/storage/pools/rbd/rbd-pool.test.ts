// What is particular to Ceph. All that every kind of pool must do is in test/slow/ceph.test.ts.
import { chmodSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newCephKey } from '../../../../../test/support/ceph';
import { eventually } from '../../../../../test/support/eventually';
import { DiskInUse } from '../../locks';
import type { Pass } from '../../opening';
import { parseBlocklist } from './blocklist';
import { agentCapabilities, projectCapabilities } from './capabilities';
import { CephClient, type RbdOrder } from './ceph-client';
import { faultOf } from './faults';
import { MAX_DEPTH } from './rbd-disk';
import { CephSite, MIB } from './rbd.testing';

const site = new CephSite();
const patient = new AbortController().signal;

describe('base images', () => {
  test('two hosts share one import, and it goes with the last disk that needs it', async () => {
    const { file, digest, base } = site.image(7);
    const [a, b] = [site.disk('a'), site.disk('b', site.host())];
    await Promise.all([a.create(16 * MIB, file), b.create(8 * MIB, file)]);
    expect(await site.images()).toEqual(['a', 'b', base]);
    expect(await a.describe()).toEqual({ bytes: 16 * MIB, digest, inUse: false });
    await site.io(a, 'read -P 7 0 1M', 'read -P 0 1M 15M', 'write -P 8 0 4k');

    await a.takeSnapshot('clone.1');
    await site.disk('c').cloneFrom(a, 'clone.1');
    await a.deleteSnapshot('clone.1');
    expect(await a.snapshots()).toEqual([]);
    await a.remove();
    await b.remove();
    expect(await site.images()).toEqual([base, 'c']);
    await site.io(site.disk('c'), 'read -P 8 0 4k', 'read -P 7 4k 4k');
    await site.disk('c').remove();
    expect(await site.objects()).toEqual([]);
  });

  test('an import that was cut short is finished by the next host', async () => {
    const { file, base } = site.image(7);
    await site.rbd('namespace', 'create');
    await site.rbd('create', '--size=8M', base);
    await site.disk('a').create(8 * MIB, file);
    await site.io(site.disk('a'), 'read -P 7 0 1M');
  });
});

test('a chain of clones is cut at its limit, while a guest has the source open', async () => {
  const [first, second, third] = [await site.blank('1'), site.disk('2'), site.disk('3')];
  await site.io(first, 'write -P 1 0 4k');
  await first.takeSnapshot('s');
  await second.cloneFrom(first, 's');
  expect(await site.rbd('image-meta', 'get', '2', 'drover.depth')).toBe('1\n');
  await site.rbd('image-meta', 'set', '2', 'drover.depth', String(MAX_DEPTH));
  await second.takeSnapshot('s');
  await (await site.guest(second)).io('disk0', 'write -P 2 0 4k');
  await third.cloneFrom(second, 's');
  expect(await site.rbd('children', '--all', '1')).toBe('');
  await site.io(third, 'read -P 1 0 4k');
});

test('a rename that was cut short is done again', async () => {
  await site.io(await site.blank('old'), 'write -P 1 0 4k');
  await site.ceph.admin('rados', '--pool=vms', `--namespace=${site.namespace}`, 'cp', 'rbd_id.old', 'rbd_id.new');
  expect(await site.disk('new').exists()).toBe(false);
  await site.disk('new').renameFrom('old');
  expect(await site.images()).toEqual(['new']);
  await site.io(site.disk('new'), 'read -P 1 0 4k');
});

test('a QEMU takes snapshots of its disks at once, and while it runs they are neither changed nor removed', async () => {
  const disks = [await site.blank('a'), await site.blank('b')] as const;
  const guest = await site.guest(...disks);
  await guest.io('disk0', 'write -P 1 0 8M');
  await guest.io('disk1', 'write -P 2 0 4M');
  const actions = await Promise.all(disks.map((disk) => disk.stageSnapshot('s', guest)));
  await guest.qmp('transaction', { actions: actions.flat() });
  await guest.io('disk0', 'write -P 3 0 4k');
  const refused = [disks[0].remove(), disks[0].applySnapshot('s'), disks[0].grow(16 * MIB)];
  await Promise.all(refused.map((work) => expect(work).rejects.toThrow(DiskInUse)));
  expect(await Promise.all(disks.map((disk) => disk.snapshots()))).toEqual([
    [{ tag: 's', bytes: 8 * MIB }],
    [{ tag: 's', bytes: 4 * MIB }],
  ]);
  await disks[1].deleteSnapshot('s', guest);
  expect(await disks[1].snapshots()).toEqual([]);
  await guest.quit();
  await disks[0].applySnapshot('s');
  await site.io(disks[0], 'read -P 1 0 8M');
});

test("Ceph's programs, and those in the jail, die with the agent", async () => {
  const folder = mkdtempSync(join(site.ceph.dir, 'bin-'));
  writeFileSync(join(folder, 'rbd'), '#!/bin/sh\nexec /usr/bin/setpriv --dump', { mode: 0o755 });
  const path = jest.replaceProperty(process, 'env', { PATH: folder });
  const ofCeph = await new CephClient(site.ceph.order()).run('rbd', []).finally(() => path.restore());
  const ofJailed = await site.jail.newCommand().run('setpriv', ['--dump'], { timeoutMs: 60_000 });
  for (const dump of [ofCeph, ofJailed]) expect(dump).toContain('Parent death signal: KILL');
});

describe('drafts', () => {
  test('one brings the snapshots of a disk in Ceph, and is no disk until it is published', async () => {
    const [source, target] = [await site.blank('source'), site.disk('target', site.host())];
    for (const byte of [1, 2]) {
      await site.io(source, `write -P ${byte} ${byte}M 4k`);
      await source.takeSnapshot(`s${byte}`);
    }
    expect(await target.draft.create(source, patient)).toBe('full');
    await site.io(target.draft, 'read -P 0 0 8M');
    expect(await target.exists()).toBe(false);
    expect((await site.pool.list()).filter(({ namespace }) => namespace === site.namespace)).toEqual([
      { id: 'source', namespace: site.namespace },
    ]);
    await target.draft.publish();
    await target.draft.discard();
    expect(await target.exists()).toBe(true);
    await target.draft.publish();
    await target.applySnapshot('s1');
    await site.io(target, 'read -P 1 1M 4k', 'read -P 0 2M 4k');
    await target.applySnapshot('s2');
    await site.io(target, 'read -P 1 1M 4k', 'read -P 2 2M 4k');
  });

  test('one is made afresh though a program was killed while it filled the last', async () => {
    const [source, target] = [await site.blank('source'), site.disk('target')];
    await target.draft.create(source, patient);
    const filler = await site.guest(target.draft);
    await filler.io('disk0', 'write -P 1 0 4k');
    filler.child.kill('SIGKILL');
    await target.draft.create(source, patient);
    await site.io(target.draft, 'read -P 0 0 4k');
  });

  test('one that another host discards cannot be published, even by the QEMU that has it open', async () => {
    const [source, target] = [await site.blank('source'), site.disk('target')];
    await target.draft.create(source, patient);
    const guest = await site.guest(target.draft);
    await guest.io('disk0', 'write -P 1 0 4k');
    await site.disk('target', site.host()).draft.discard();
    await expect(target.draft.publish()).rejects.toThrow('has been discarded');
    expect(await target.exists()).toBe(false);
    await guest.quit();
    await target.remove();
    await expect(target.draft.publish()).rejects.toThrow('has been discarded');
    expect(await site.images()).toEqual(['source']);
  });
});

describe('fencing', () => {
  test("a frozen QEMU that is barred never writes again, and its host's other QEMUs go on", async () => {
    const [disk, other] = [await site.blank('a'), await site.blank('b')];
    const [frozen, neighbour] = [await site.guest(disk), await site.guest(other)];
    await frozen.io('disk0', 'write -P 1 0 8M');
    const clients = await disk.clients();
    expect(clients).toEqual([expect.stringMatching(/^127\.0\.0\.1:0\/[1-9]\d*$/)]);
    frozen.child.kill('SIGSTOP');
    const late = frozen.io('disk0', 'write -P 9 0 8M');

    await site.disk('a', site.host()).bar(clients);
    expect(await disk.clients()).toEqual([]);
    await site.io(disk, 'write -P 2 0 4k');
    frozen.child.kill('SIGCONT');
    await late;
    await frozen.io('disk0', 'write -P 9 0 8M');
    await site.io(disk, 'read -P 2 0 4k', 'read -P 1 4k 8188k');

    await neighbour.io('disk0', 'write -P 3 0 4k');
    await neighbour.quit();
    await site.io(other, 'read -P 3 0 4k');
    const entries = parseBlocklist(await site.ceph.admin('ceph', 'osd', 'blocklist', 'ls', '--format=json'));
    expect([...entries.keys()]).toEqual(clients);
    expect(entries.get(clients[0]!)).toBeGreaterThan(Date.now() + 9 * 365 * 86_400_000);
  });

  test('an address with no nonce is not barred', async () => {
    await expect(site.disk('a').bar(['127.0.0.1:0/0'])).rejects.toThrow('every client of that host');
  });
});

describe('keys', () => {
  test("a project's key is in no argument, and does not open another project's disk", async () => {
    const mine = await site.blank('a');
    const theirs = site.pool.disk({ id: 'a', namespace: 'other' });
    await theirs.create(MIB, null);
    const opening = await mine.open('disk', null, (path) => path);
    const key = readFileSync(String(opening.objects[0]!.file), 'utf8');
    expect(key).toMatch(/^[\w+/]{38}==$/);
    expect(JSON.stringify(opening)).not.toContain(key);

    const open = async (node: string, image: null, pass: Pass) => {
      const { objects, blockdev } = await mine.open(node, image, pass);
      return { objects, blockdev: { ...blockdev, file: { ...(blockdev.file as object), namespace: 'other' } } };
    };
    await site.io(theirs, 'read 0 4k');
    await expect(site.io({ open } as typeof mine, 'read 0 4k')).rejects.toThrow('Operation not permitted');
  });

  test("the agent's user can make no key that does more than a project's", async () => {
    const agent = new CephClient(site.ceph.order());
    const make = (name: string, change: object) =>
      agent.run('ceph', [
        'auth',
        'get-or-create',
        name,
        ...Object.entries({ ...projectCapabilities('vms', 'p'), ...change }).flat(),
      ]);
    const attempts = [
      make('client.admin', {}),
      ...['mon', 'osd', 'mgr', 'mds'].map((to) => make('client.drover.vms.p', { [to]: 'allow *' })),
    ];
    await Promise.all(attempts.map((attempt) => expect(attempt).rejects.toThrow('access denied')));
  });

  test('the manual gives the capabilities that the tests use', () => {
    const manual = readFileSync(join(__dirname, '../../../../../docs/how-to/ceph.md'), 'utf8');
    for (const [to, text] of Object.entries(agentCapabilities('drover', 'vms')))
      expect(manual.replace(/\s+/g, ' ')).toContain(`${to} '${text}'`);
  });
});

describe('space and faults', () => {
  const confWith = (edit: (text: string) => string): string => {
    const conf = join(site.ceph.dir, `${Math.random()}.conf`);
    writeFileSync(conf, edit(readFileSync(site.ceph.conf, 'utf8')));
    return conf;
  };
  const keyringAt = (path: string) => ({ conf: confWith((text) => text.replace(/keyring = .*/, `keyring = ${path}`)) });

  async function faultWith(change: Partial<RbdOrder>): Promise<string | undefined> {
    const pool = site.host(change);
    await expect(pool.refresh()).rejects.toThrow('On this host, ');
    expect(await pool.space()).toEqual({ totalMiB: 0, freeMiB: 0 });
    expect(pool.fault!.length).toBeLessThanOrEqual(300);
    return pool.fault;
  }

  test('a pool that works says how full it is', async () => {
    await eventually(async () => expect((await site.pool.space()).freeMiB).toBeGreaterThan(6000));
    expect((await site.pool.space()).totalMiB).toBeLessThan(8192);
    expect(site.pool.fault).toBeUndefined();
  });

  test('a wrong configuration, key or pool is named, with the remedy', async () => {
    const wrongKey = join(site.ceph.dir, 'wrong.keyring');
    writeFileSync(wrongKey, `[client.drover]\nkey = ${newCephKey()}\n`, { mode: 0o600 });
    expect(await faultWith({ conf: join(site.ceph.dir, 'none') })).toMatch(/cannot read \S+none \(ENOENT\)\. Copy/);
    expect(await faultWith({ conf: confWith(() => 'junk') })).toContain('ceph config generate-minimal-conf');
    expect(await faultWith(keyringAt(join(site.ceph.dir, 'none')))).toContain('cannot read a key for client.drover');
    expect(await faultWith(keyringAt(wrongKey))).toContain('Ceph refuses the key of client.drover');
    expect(await faultWith({ pool: 'none' })).toContain('Ceph has no pool none');
    expect(await faultWith({ pool: '--help' })).toContain('must be named with letters');
  });

  test('a keyring that a jailed QEMU could read is a fault', async () => {
    expect(await faultWith(keyringAt('/etc/passwd'))).toContain("QEMU could read Ceph's key in /etc/passwd");
  });

  test('a disk does not seem to be gone to a host that has lost its configuration', async () => {
    await site.blank('a');
    const disk = site.disk('a', site.host({ conf: confWith(() => 'junk') }));
    await expect(disk.exists()).rejects.toThrow('rbd failed');
    await expect(disk.remove()).rejects.toThrow('rbd failed');
  });

  test('missing packages are named', async () => {
    // It says what the real one does without its module.
    const fake = join(site.ceph.dir, 'qemu-img');
    writeFileSync(fake, `#!/bin/sh\necho "qemu-img: Could not open 'driver=rbd': Unknown driver 'rbd'" >&2; exit 1`);
    chmodSync(fake, 0o755);
    chmodSync(site.ceph.dir, 0o711);
    const path = jest.replaceProperty(process, 'env', { PATH: site.ceph.dir });
    const fault = await faultWith({}).finally(() => path.restore());
    expect(fault).toContain(
      "Ceph's client programs or QEMU's rbd module. Run: apt-get install ceph-common qemu-block-extra",
    );
  });

  test('a monitor that hangs holds up neither the survey nor, past its limit, a call', async () => {
    site.ceph.signal('mon', 'SIGSTOP');
    try {
      const pool = site.host();
      expect(await pool.space()).toEqual({ totalMiB: 0, freeMiB: 0 });
      const call = new CephClient(site.ceph.order()).run('rbd', ['ls', 'vms'], { limitMs: 500 });
      await expect(call).rejects.toThrow('Ceph did not answer within 0.5 s');
      expect(faultOf(site.ceph.order(), await call.catch((error: unknown) => error))).toMatch(/^Ceph does not answer/);
    } finally {
      site.ceph.signal('mon', 'SIGCONT');
    }
  });
});
