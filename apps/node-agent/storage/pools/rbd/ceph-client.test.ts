// The real `rbd` crashes too seldom to wait for, so a script stands in for it here.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { CephClient } from './ceph-client';

const folder = mkdtempSync(join(tmpdir(), 'drover-rbd-'));
const runs = join(folder, 'runs');
const path = process.env.PATH;
const ceph = new CephClient({ name: 'fast', kind: 'rbd', pool: 'vms', conf: '/dev/null', user: 'drover' });

function crashAtFirst(times: number): void {
  const script = `echo >>${runs}; [ $(wc -l <${runs}) -gt ${times} ] || kill -ABRT $$; echo '["root"]'`;
  writeFileSync(join(folder, 'rbd'), `#!/bin/sh\nulimit -c 0; ${script}\n`, { mode: 0o755 });
  writeFileSync(runs, '');
}

const list = () => ceph.json(z.array(z.string()), 'rbd', ['ls']);

beforeAll(() => void (process.env.PATH = `${folder}:${path}`));
afterAll(() => {
  process.env.PATH = path;
  rmSync(folder, { recursive: true });
});

test('a query whose program crashes is asked again, up to three times', async () => {
  crashAtFirst(2);
  expect(await list()).toEqual(['root']);
  crashAtFirst(3);
  await expect(list()).rejects.toThrow('rbd failed: it crashed with SIGABRT');
});

test('a change whose program crashes is not made twice', async () => {
  crashAtFirst(1);
  await expect(ceph.run('rbd', ['create'])).rejects.toThrow('it crashed with SIGABRT');
  expect(readFileSync(runs, 'utf8')).toBe('\n');
});
