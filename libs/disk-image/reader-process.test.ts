import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ReaderProcess, TooCostly } from './reader-process';

const dir = mkdtempSync(join(tmpdir(), 'drover-reader-'));
afterAll(() => rmSync(dir, { recursive: true }));

function readerThat(does: string, stallSeconds = 60): ReaderProcess<object, number> {
  const script = join(mkdtempSync(join(dir, 'script-')), 'main.js');
  writeFileSync(script, `process.on('message', () => { ${does} })`);
  return new ReaderProcess(script, { heapMiB: 16, stallSeconds });
}

const BLOCK = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000)';

test('a reader that stalls is ended, and its file refused', async () => {
  const error: unknown = await readerThat(BLOCK, 1)
    .read({}, {})
    .catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(TooCostly);
  expect(error).toMatchObject({ message: expect.stringContaining('takes over 1 s to read') });
});

test('so is one that fills its memory', async () => {
  const reader = readerThat('const held = []; for (let i = 0; i < 5e6; i++) held.push({ i }); process.exit()');
  await expect(reader.read({}, {})).rejects.toThrow('takes over 16 MiB of memory to read');
});

test('a stalled reader can be cancelled', async () => {
  const stop = new AbortController();
  const reader = readerThat(`process.send({ kind: 'alive', progress: {} }); ${BLOCK}`);
  const onProgress = (): void => stop.abort(new Error('cancelled'));
  await expect(reader.read({}, { signal: stop.signal, onProgress })).rejects.toThrow('cancelled');
});

test('each reading has a process of its own, which is gone when it ends', async () => {
  const reader = readerThat("process.send({ kind: 'done', output: process.pid })");
  reader.startAhead();
  const pids = await Promise.all([reader.read({}, {}), reader.read({}, {})]);
  expect(new Set(pids).size).toBe(2);
  for (const pid of pids) expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});
