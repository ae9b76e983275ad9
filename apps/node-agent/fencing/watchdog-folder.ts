import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type SlotTerms, slotTermsSchema } from '#libs/control';
import type { Command } from '#libs/jail';
import { hasEndedWithin, isAlive, type ProcessId, readJsonFile, sendSignal, writeJsonFile } from '#libs/runtime';
import { processIdSchema, spawnHeld } from '../system/process';

/** These name files on hosts. `keeper` is the lease renewer. */
type Role = 'watchdog' | 'keeper';

/** How long a lease renewer gets to leave by itself, which disarms a hardware watchdog. */
const RENEWER_EXIT_MS = 2000;
/** The same, where a slow machine must not be left with its watchdog armed. It also bounds the watchdog's own exit. */
const DISARM_MS = 15_000;

/** What lets a new agent find the watchdog and the lease renewer that an earlier one started. */
export class WatchdogFolder {
  readonly path: string;

  constructor(hostFolder: string) {
    this.path = join(hostFolder, 'guard');
  }

  get log(): string {
    return join(this.path, 'guard.log');
  }

  async create(): Promise<void> {
    await mkdir(this.path, { recursive: true, mode: 0o700 });
  }

  readTerms(): Promise<SlotTerms | undefined> {
    return readJsonFile(join(this.path, 'slot.json'), (value) => slotTermsSchema.parse(value));
  }

  writeTerms(terms: SlotTerms): Promise<void> {
    return writeJsonFile(join(this.path, 'slot.json'), terms);
  }

  async findAlive(role: Role): Promise<ProcessId | undefined> {
    const id = await readJsonFile(join(this.path, `${role}.json`), (value) => processIdSchema.parse(value));
    return id && isAlive(id) ? id : undefined;
  }

  /** The process is on record before it runs. The `.pid` file is for operators. */
  async start(role: Role, command: Command): Promise<ProcessId> {
    const child = await spawnHeld(command, this.path, this.log);
    try {
      await writeJsonFile(join(this.path, `${role}.json`), child.id);
      await writeFile(join(this.path, `${role}.pid`), `${child.id.pid}\n`);
    } catch (error) {
      child.cancel();
      throw error;
    }
    child.release();
    return child.id;
  }

  /** For a host whose guests have ended. The watchdog disarms its device as it leaves, or else the renewer does. */
  async disarm(): Promise<void> {
    const watchdog = await this.findAlive('watchdog');
    if (watchdog) {
      sendSignal(watchdog, 'SIGTERM');
      sendSignal(watchdog, 'SIGCONT');
      await hasEndedWithin(DISARM_MS, watchdog);
    }
    await this.clear(DISARM_MS);
  }

  /** Ends both processes, and so any `ha` guest that is left. */
  async clear(renewerExitMs = RENEWER_EXIT_MS): Promise<void> {
    const [watchdog, renewer] = await Promise.all([this.findAlive('watchdog'), this.findAlive('keeper')]);
    if (watchdog) sendSignal(watchdog, 'SIGKILL');
    if (renewer && !(await hasEndedWithin(renewerExitMs, renewer))) sendSignal(renewer, 'SIGKILL');
  }
}
