// Real stores and real exports for the tests. Threads run from dist/bundle, so build first.
import { randomBytes, scryptSync } from 'node:crypto';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import type { NbdTarget } from '#libs/nbd';
import { Bandwidth, idOf, openBackend, unlock } from '#libs/restic';
import { type QemuNbd, startQemuNbd } from '../nbd/nbd.testing';
import { seal } from '../restic/format/cipher';
import { Engine } from './engine';
import type { DiskToBackUp, Saved, Session, StoreAccess, Watch } from './types';

export const MiB = 2 ** 20;
export const logger = pino({ level: 'silent' });
export const signal = new AbortController().signal;
export const watch: Watch = { signal, onProgress: () => undefined };
export const label = { hostname: 'web-1', tags: ['drover'], timeMs: Date.UTC(2026, 0, 2) };

export const backendOf = (access: StoreAccess) => openBackend({ ...access, bandwidth: new Bandwidth().state }, signal);

export const filesIn = (access: StoreAccess, folder: string): string[] =>
  readdirSync(join(access.url, folder), { recursive: true, encoding: 'utf8' })
    .filter((path) => /[0-9a-f]{64}$/.test(path))
    .map((path) => join(access.url, folder, path));

export function flipByte(path: string, at: number): void {
  const bytes = readFileSync(path);
  bytes[at]! ^= 1;
  rmSync(path);
  writeFileSync(path, bytes);
}

/** restic makes a key that takes half a second to open, and the tests run it many times. */
export async function cheapenKey(access: StoreAccess): Promise<void> {
  const backend = backendOf(access);
  const key = Buffer.from((await unlock(backend, access.url, (await backend.load('config'))!, access.password)).key);
  const part = (from: number, to: number) => key.toString('base64', from, to);
  const master = JSON.stringify({ encrypt: part(0, 32), mac: { k: part(32, 48), r: part(48, 64) } });
  const [salt, cost] = [randomBytes(64), { N: 16, r: 1, p: 1 }];
  const data = seal(scryptSync(access.password, salt, 64, cost), Buffer.from(master)).toString('base64');
  const file = Buffer.from(JSON.stringify({ kdf: 'scrypt', ...cost, salt: salt.toString('base64'), data }));
  for (const old of await backend.list('keys')) await backend.remove(`keys/${old}`);
  await backend.save(`keys/${idOf(file)}`, file, idOf(file));
}

/** What a test file shares. It cleans up after that file. */
export class Fixture {
  readonly engine = new Engine({ holder: 'worker-1', logger });
  private readonly dir = mkdtempSync(join(tmpdir(), 'drover-engine-'));
  private readonly template = this.accessTo(this.newPath());
  private readonly exports: QemuNbd[] = [];

  constructor() {
    beforeAll(async () => {
      await this.engine.store(this.template).open({ create: true, signal });
      await cheapenKey(this.template);
    });
    afterEach(() => Promise.all(this.exports.splice(0).map((each) => each.stop())));
    afterAll(async () => {
      await this.engine.close();
      rmSync(this.dir, { recursive: true });
    });
  }

  newPath(): string {
    return join(this.dir, randomBytes(4).toString('hex'));
  }

  accessTo(url: string): StoreAccess {
    return { url, password: 'a secret of the tests', maxMiBPerSecond: null };
  }

  newStore(url = this.newPath()): StoreAccess {
    cpSync(this.template.url, url, { recursive: true });
    return this.accessTo(url);
  }

  async serve(image: string, ...flags: string[]): Promise<NbdTarget> {
    const qemu = await startQemuNbd(image, ...flags);
    this.exports.push(qemu);
    return qemu.target;
  }

  /** Exports the content, with a hole after it if `bytes` is more. */
  async disk(content: Buffer, bytes = content.length): Promise<NbdTarget & { path: string }> {
    const path = this.newPath();
    writeFileSync(path, content);
    truncateSync(path, bytes);
    return { ...(await this.serve(path, '--format=raw')), path };
  }

  session<T>(access: StoreAccess, work: (session: Session) => Promise<T>, damagedPacks: string[] = []): Promise<T> {
    return this.engine.store(access).withLock({ signal, damagedPacks }, work);
  }

  backUp(
    access: StoreAccess,
    source: NbdTarget,
    more: Partial<DiskToBackUp> & { damagedPacks?: string[]; watch?: Watch } = {},
  ): Promise<Saved> {
    const disks = [{ file: 'root.raw', source, parent: null, changes: null, ...more }];
    const backUp = (session: Session) => session.backUp({ label, files: {}, disks }, more.watch ?? watch);
    return this.session(access, backUp, more.damagedPacks);
  }

  /** The hash of a file, which a failed test prints in one line. */
  hashOf(access: StoreAccess, snapshot: string, name = 'root.raw'): Promise<string> {
    return this.session(access, async (session) => {
      const parts: Buffer[] = [];
      for await (const part of session.readFile(snapshot, name)) parts.push(part);
      return idOf(Buffer.concat(parts));
    });
  }
}
