import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Run } from '#libs/control';
import { logFailure, type Logger, orIfAbsent, readJsonFile, syncPath, writeJsonFile } from '#libs/runtime';
import { INPUT_PIPE } from '../system/process';
import { recoverRecord } from './recover-record';
import { type RecordChange, recordSchema, type RunRecord } from './run-record';

export const RUN_FILES = {
  record: 'run.json',
  spareRecord: 'spare.json',
  seed: 'seed',
  output: 'qemu.log',
  monitor: 'monitor.sock',
  guestAgent: 'agent.sock',
  /** QEMU finds the two ends of the serial port by adding `.in` and `.out` to this name. */
  console: 'console',
  consoleIn: 'console.in',
  consoleOut: 'console.out',
  memory: 'memory.sock',
  /** The relay of its TPM listens on the one, and stores the state where the other links to. */
  tpmSocket: 'tpm.sock',
  tpmPath: 'tpm.path',
  /** QEMU looks for a pre-shared key, and its parameters, under these names. */
  key: 'keys.psk',
  dhParameters: 'dh-params.pem',
  watchdogTable: 'watchdog.acpi',
  executed: 'executed',
  /** It is there from before a freeze of the guest's file systems until after their thaw. */
  frozen: 'frozen',
} as const;

const runsFolder = (hostFolder: string): string => join(hostFolder, 'runs');

const COPIES = ['record', 'spareRecord'] as const;

async function readRecord(path: string, logger: Logger): Promise<RunRecord | undefined> {
  for (const name of COPIES) {
    const reading = readJsonFile(join(path, RUN_FILES[name]), (value) => recordSchema.parse(value));
    const record = await reading.catch(logFailure(logger, 'the record of a run is damaged', 'error'));
    if (record) return record;
  }
  return recoverRecord(path, existsSync(join(path, RUN_FILES.executed)));
}

/** All that a host keeps of one run: its record, its seed, and QEMU's sockets and output. */
export class RunFolder {
  private writing: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly path: string,
    private current: RunRecord,
  ) {}

  /** The folder of a new run. Nothing is on disk until `create`. */
  static for(hostFolder: string, { run, instance, spec, preferences }: Run): RunFolder {
    return new RunFolder(join(runsFolder(hostFolder), run), { run, instance, spec, preferences });
  }

  static async findAll(hostFolder: string, logger: Logger): Promise<RunFolder[]> {
    const names = await orIfAbsent([], readdir(runsFolder(hostFolder)));
    const found: RunFolder[] = [];
    for (const name of names) {
      const path = join(runsFolder(hostFolder), name);
      const record = await readRecord(path, logger);
      if (record) found.push(new RunFolder(path, record));
    }
    return found;
  }

  /** Includes updates that are still on their way to the disk. */
  get record(): RunRecord {
    return this.current;
  }

  file(name: keyof typeof RUN_FILES): string {
    return join(this.path, RUN_FILES[name]);
  }

  create(): Promise<void> {
    return this.inTurn(async () => {
      await mkdir(this.path, { recursive: true, mode: 0o700 });
      await this.write();
      await syncPath(dirname(this.path));
    });
  }

  update(change: RecordChange): Promise<void> {
    this.current = { ...this.current, ...change };
    return this.inTurn(() => this.write());
  }

  /** Clears away a QEMU that ended before its guest began, so that another can be prepared. */
  async forgetProcess(): Promise<void> {
    await this.update({ process: undefined, watchdog: undefined });
    const leftovers = [RUN_FILES.output, RUN_FILES.consoleIn, RUN_FILES.consoleOut, RUN_FILES.seed, INPUT_PIPE];
    await Promise.all(leftovers.map((name) => rm(join(this.path, name), { recursive: true, force: true })));
  }

  /** Writes again a copy that is damaged, or that an earlier release did not keep. */
  async mend(): Promise<void> {
    const texts = await Promise.all(COPIES.map((name) => readFile(this.file(name), 'utf8').catch(() => name)));
    if (texts[0] !== texts[1]) await this.update({});
  }

  /** Whether the guest may have executed, and so written to its disks. */
  get hasExecuted(): boolean {
    return this.current.boot !== undefined || existsSync(this.file('executed'));
  }

  /** Quick enough for a migration's switch-over. It outlasts the agent, but a power cut only once it is synced. */
  markExecuted(): void {
    writeFileSync(this.file('executed'), '');
  }

  unmarkExecuted(): void {
    rmSync(this.file('executed'), { force: true });
  }

  /** Waits for the writes so far, whether or not they succeed. */
  async flushed(): Promise<void> {
    await this.writing;
  }

  remove(): Promise<void> {
    return this.inTurn(() => rm(this.path, { recursive: true, force: true }));
  }

  /** The spare is for when a disk or a person has damaged the record. Without either, a guest can be little more than stopped. */
  private async write(): Promise<void> {
    const copies = COPIES.map((name) => writeJsonFile(this.file(name), this.current));
    await Promise.allSettled(copies);
    await copies[0];
  }

  private inTurn(write: () => Promise<void>): Promise<void> {
    const done = this.writing.then(write);
    this.writing = done.catch(() => undefined);
    return done;
  }
}
