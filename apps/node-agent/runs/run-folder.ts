import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { endpointSchema, forwardSchema, idSchema, preferencesSchema, type Run, runSpecSchema } from '#libs/control';
import { type Logger, messageOf, orIfAbsent, readJsonFile, syncPath, writeJsonFile } from '#libs/runtime';
import { processIdSchema } from '../system/process';
import { recoverRecord } from './recover-record';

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
  /** QEMU looks for a pre-shared key, and its parameters, under these names. */
  key: 'keys.psk',
  dhParameters: 'dh-params.pem',
  executed: 'executed',
} as const;

const endSchema = z.discriminatedUnion('state', [
  z.object({ state: z.literal('exited') }),
  z.object({ state: z.literal('suspended') }),
  z.object({ state: z.literal('failed'), reason: z.string(), booted: z.boolean() }),
]);

const transferSchema = z.object({
  attempt: idSchema,
  /** Where a save puts the memory. A migration has none. */
  file: z.string().optional(),
  /** It is being undone, for this reason. */
  failure: z.string().optional(),
  /** Nothing is left of it, and the guest is as it was. */
  undone: z.boolean().optional(),
});

/** `process`, `transfer` and `end` are written before the step that they speak of, so no agent is taken by surprise. */
const recordSchema = z.object({
  run: idSchema,
  instance: idSchema,
  spec: runSpecSchema,
  preferences: preferencesSchema.optional(),
  /** Both copies were lost, and this was pieced together from the process. Its `spec` says next to nothing. */
  salvaged: z.literal(true).optional(),
  process: processIdSchema.optional(),
  /** The parent of an `ha` run's process. */
  watchdog: processIdSchema.optional(),
  listening: endpointSchema.optional(),
  /** The guest has been set going, and has these ports. */
  boot: z.object({ forwards: z.array(forwardSchema.extend({ hostAddress: z.string() })) }).optional(),
  /** How it was last seen, which is what a new agent reports until the monitor answers. */
  pause: z.enum(['ordered', 'disk-full', 'asleep']).optional(),
  /** The latest save or migration away from here. */
  transfer: transferSchema.optional(),
  /** What the run is reported as once its process is gone. */
  end: endSchema.optional(),
});

export type End = z.infer<typeof endSchema>;
export type TransferRecord = Readonly<z.infer<typeof transferSchema>>;
export type RunRecord = Readonly<z.infer<typeof recordSchema>>;
export type RecordChange = Omit<RunRecord, 'run' | 'instance' | 'spec'>;

const runsFolder = (hostFolder: string): string => join(hostFolder, 'runs');

const COPIES = ['record', 'spareRecord'] as const;

async function readRecord(path: string, logger: Logger): Promise<RunRecord | undefined> {
  for (const name of COPIES) {
    const record = await readJsonFile(join(path, RUN_FILES[name]), (value) => recordSchema.parse(value)).catch(
      (error: unknown) => {
        logger.error({ cause: messageOf(error) }, 'the record of a run is damaged');
        return undefined;
      },
    );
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
