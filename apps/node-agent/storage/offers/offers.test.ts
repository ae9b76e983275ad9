import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { type DiskSpec, type JobOrder, type Offer } from '#libs/control';
import { framesOf, KEYED_TLS, sendFrame } from '#libs/runtime';
import { until } from '../../drivers/qemu/hosts.testing';
import { Bench, targetOf } from '../bench.testing';
import { singleLayer } from '../pools/dir/manifest';
import { jobOf, patient, runOf, Site } from '../storage.testing';
import { FRAME } from './wire';

const site = new Site();
const key = randomBytes(32).toString('hex');
const memory = { from: { id: 'saved', storage: 'local' }, to: { id: 'saved-again', storage: 'local' } };

let from: Bench;
let to: Bench;
let disks: DiskSpec[];
let targets: DiskSpec[];

beforeEach(async () => {
  [from, to] = [new Bench(site, await site.host('a')), new Bench(site, await site.host('b'))];
  disks = await from.make();
  targets = disks.map((disk) => targetOf(disk));
  await from.write(disks, 0, 1);
});

async function offer(fields: Partial<Offer> = {}): Promise<NonNullable<JobOrder['source']>> {
  await from.host.storage.obey({ offers: [{ key, disks, files: [memory.from], ...fields }] });
  return { ...(await from.host.storage.survey()).offersAt!, key };
}

const move = (fields: Partial<JobOrder>, signal = patient) =>
  to.host.storage.runJob({ ...jobOf('move', null, disks), targets, ...fields }, undefined, signal);

const pathOf = (bench: Bench, name: string): string => join(bench.host.dir, 'disks', name);

test('disks move to another host with their snapshots, the files beside them and saved memory, holes and all', async () => {
  from.host.fileOf(disks[0]!).snapshot('-c', 'old');
  await from.run('snapshot', 's', disks.slice(1));
  await from.write(disks, 1, 2);
  writeFileSync(pathOf(from, `${disks[0]!.id}.vars.old`), 'boot order');
  const saved = Buffer.concat([randomBytes(3 << 20), Buffer.alloc(8 << 20), randomBytes(5), Buffer.alloc(1 << 20)]);
  writeFileSync(pathOf(from, 'saved.memory'), saved);

  const { snapshots } = await move({ source: await offer(), files: [memory] });
  expect(snapshots?.map(({ tag }) => tag)).toEqual(['old', 's']);
  expect(await to.read(targets)).toEqual(['1,2,9,9', '1,2,0,0']);
  expect(readFileSync(pathOf(to, `${targets[0]!.id}.vars.old`), 'utf8')).toBe('boot order');
  expect(readFileSync(pathOf(to, 'saved-again.memory')).equals(saved)).toBe(true);
  expect(statSync(pathOf(to, 'saved-again.memory')).blocks * 512).toBeLessThan(4 << 20);
  await to.run('revert', 'old', targets.slice(0, 1));
  expect(await to.read(targets.slice(0, 1))).toEqual(['1,9,9,9']);
});

test("a migration's target gets all but the top of a running guest's disks", async () => {
  await from.boot(disks);
  await from.run('snapshot', 's', disks);
  await from.write(disks, 1, 2);
  writeFileSync(pathOf(from, 'saved.memory'), 'memory');
  const source = await offer();
  await expect(move({ source })).rejects.toThrow('On the other host: Its disk is in use');
  expect(to.host.list('disks')).toEqual([]);

  const copies = targets.map((target, index) => ({ ...target, copyOf: disks[index] }));
  await to.host.storage.prepare(
    runOf(copies, { incoming: { key, copyDisks: true, source, files: [memory] } }),
    patient,
  );
  expect([await to.read(targets), await to.tags(targets)]).toEqual([
    ['1,9,9,9', '1,0,0,0'],
    ['s', 's'],
  ]);
  expect(readFileSync(pathOf(to, 'saved-again.memory'), 'utf8')).toBe('memory');
});

test('a key fetches what is offered with it, and only while it is', async () => {
  const source = await offer({ disks: disks.slice(0, 1), files: [] });
  await expect(move({ source })).rejects.toThrow('not on offer');
  const one = { disks: disks.slice(0, 1), targets: targets.slice(0, 1) };
  await expect(move({ ...one, source, files: [memory] })).rejects.toThrow('not on offer');
  await expect(move({ ...one, source: { ...source, key: '0'.repeat(64) } }, AbortSignal.timeout(400))).rejects.toThrow(
    'cancelled',
  );
  await from.host.storage.obey({});
  await expect(move({ ...one, source }, AbortSignal.timeout(400))).rejects.toThrow('cancelled');
  expect(to.host.list('disks')).toEqual([]);
});

test("a copy goes on where it was when the source's agent has restarted", async () => {
  const saved = randomBytes(1 << 20);
  writeFileSync(pathOf(from, 'saved.memory'), saved);
  truncateSync(pathOf(from, 'saved.memory'), 128 << 20);
  writeFileSync(pathOf(from, 'saved.memory'), saved, { flag: 'a' });
  const source = await offer();
  const moving = move({ source, files: [memory] });
  await until('progress', () => (to.host.storage.progressOn(targets)?.doneBytes ?? 0) > 8 << 20);
  await from.host.close();
  expect(to.host.list('disks')).not.toContain('saved-again.memory');
  from = new Bench(site, await site.host('a'));
  expect(await offer()).toEqual(source);
  await moving;
  const arrived = readFileSync(pathOf(to, 'saved-again.memory'));
  expect([
    arrived.length,
    arrived.subarray(0, 1 << 20).equals(saved),
    arrived.subarray(-1 << 20).equals(saved),
  ]).toEqual([129 << 20, true, true]);
});

describe('a source that lies', () => {
  /** It answers for one blank disk, whose only layer is `layer`. */
  async function moveFromLiar(layer: Buffer, lie: object = {}, position = 0): Promise<unknown> {
    const listing = {
      manifest: singleLayer('base', null),
      bytes: 1 << 20,
      lengths: { base: layer.length },
      sideFiles: [],
      ...lie,
    };
    const server = createServer({ ...KEYED_TLS, pskCallback: () => Buffer.from(key, 'hex') }, (socket) => {
      const answer = async () => {
        const { value } = await framesOf(socket.on('error', () => undefined)).next();
        if ('disk' in JSON.parse(String(value?.bytes)))
          return sendFrame(socket, FRAME.json, 0, Buffer.from(JSON.stringify(listing)));
        await sendFrame(socket, FRAME.data, position, layer);
        await sendFrame(socket, FRAME.end, layer.length);
      };
      answer().then(
        () => socket.end(),
        () => socket.destroy(),
      );
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const source = { address: '127.0.0.1', port: (server.address() as AddressInfo).port, key };
    return move({ source, disks: disks.slice(1), targets: targets.slice(1) }).finally(() => server.close());
  }

  const layerOf = (disk: DiskSpec): Buffer => readFileSync(from.host.fileOf(disk).path);

  test('cannot name a file outside the draft, or write past what it announced', async () => {
    const layer = layerOf(disks[1]!);
    for (const lie of [
      { manifest: singleLayer('../out', null) },
      { sideFiles: ['vars./../../out'] },
      { sideFiles: ['qcow2'] },
    ]) {
      await expect(moveFromLiar(layer, lie)).rejects.toThrow('a list of layers that makes no sense');
    }
    await expect(moveFromLiar(layer, { manifest: singleLayer('base', 'other.qcow2') })).rejects.toThrow(
      'another image',
    );
    await expect(moveFromLiar(layer, {}, 1 << 30)).rejects.toThrow('outside its file');
    expect(to.host.list('disks')).toEqual([]);
  });

  test('cannot have a layer name another file', async () => {
    const withDataFile = layerOf(disks[1]!);
    withDataFile[79]! |= 4;
    await expect(moveFromLiar(withDataFile)).rejects.toThrow('refers to another file, its data file');
    await moveFromLiar(layerOf(disks[0]!));
    expect(await to.read(targets.slice(1))).toEqual(['1,0,0,0']);
    const folder = pathOf(to, `${targets[1]!.id}.layers`);
    expect(readdirSync(folder).sort()).toEqual(['1.json', 'base.qcow2']);
    expect(readFileSync(join(folder, 'base.qcow2')).readBigUInt64BE(8)).toBe(0n);
  });
});
