import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '#libs/runtime';
import { Jail } from './jail';
import { IS_ROOT } from './jail.testing';

const LIMIT = { timeoutMs: 60_000 };
const dir = mkdtempSync(join(tmpdir(), 'drover-jail-'));
const opening = Jail.open(undefined);

afterAll(() => rmSync(dir, { recursive: true }));

test('qemu-img reaches a server only if it is given the network', async () => {
  let connections = 0;
  const server = createServer((socket) => socket.destroy()).on('connection', () => connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const args = ['info', `nbd://127.0.0.1:${(server.address() as AddressInfo).port}`];
  const jail = await opening;
  try {
    await expect(jail.newCommand().run('qemu-img', args, LIMIT)).rejects.toThrow(/socket.*Permission denied/);
    expect(connections).toBe(0);
    await expect(jail.newCommand().run('qemu-img', args, { ...LIMIT, network: true })).rejects.toThrow('qemu-img');
    expect(connections).toBeGreaterThan(0);
  } finally {
    server.close();
  }
});

/** Prints the error of each call, or 0. The last is i386's `getpid`. */
const CALLS = `
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>
static void show(long result) { printf("%d ", result < 0 ? errno : 0); }
int main(void) {
  int pair[2], result = 20;
  char ring[120] = {0};
  show(socket(AF_INET6, SOCK_DGRAM, 0));
  show(socket(AF_UNIX, SOCK_STREAM, 0));
  show(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair));
  show(syscall(425, 1, ring));
  show(syscall(0x40000000 | 41, AF_UNIX, SOCK_STREAM, 0));
  __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
  printf("%d", result < 0 ? -result : 0);
}`;

test('a tool gets no socket of any kind, no io_uring, and no call of another ABI', async () => {
  process.env.PATH += `:${dir}`;
  chmodSync(dir, 0o755);
  execFileSync('gcc', ['-x', 'c', '-o', join(dir, 'calls'), '-'], { input: CALLS });
  const [EACCES, ENOSYS] = [13, 38];
  const errors = await (await opening).newCommand().run('calls', [], LIMIT);
  expect(errors).toBe([EACCES, EACCES, EACCES, ENOSYS, ENOSYS, ENOSYS].join(' '));
});

test('a borrowed file keeps its mode and owner, even once its owner has made it private', async () => {
  const path = join(dir, 'own');
  writeFileSync(path, 'mine');
  const jail = (await opening).borrowing([path]);
  for (const mode of [0o644, 0o600]) {
    chmodSync(path, mode);
    const jailed = jail.newCommand();
    const seen = await jailed.run('cat', [jailed.file(path, 'read')], LIMIT).catch(messageOf);
    expect(seen).toMatch(IS_ROOT && mode === 0o600 ? /no longer readable by all/ : /^mine$/);
    expect(statSync(path)).toMatchObject({ mode: 0o100000 | mode, uid: process.geteuid!() });
  }
});
