import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { endpointSchema, forwardSchema, idSchema, type Run, runSpecSchema } from '#libs/control';
import { type Logger, messageOf, readJsonFile, syncPath, writeJsonFile } from '#libs/runtime';
import { orIfAbsent } from './absence';
import { processIdSchema } from './process';

export const RUN_FILES = {
  record: 'run.json',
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
  process: processIdSchema.optional(),
  /** The parent of a guarded run's process. */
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
export type RecordChange = Omit<RunRecord, keyof Run>;

const runsFolder = (hostFolder: string): string => join(hostFolder, 'runs');

/** All that a host keeps of one run: its record, its seed, and QEMU's sockets and output. */
export class RunFolder {
  private writing: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly path: string,
    private current: RunRecord,
  ) {}

  /** The folder of a new run. Nothing is on disk until `create`. */
  static for(hostFolder: string, { run, instance, spec }: Run): RunFolder {
    return new RunFolder(join(runsFolder(hostFolder), run), { run, instance, spec });
  }

  static async findAll(hostFolder: string, logger: Logger): Promise<RunFolder[]> {
    const names = await orIfAbsent([], readdir(runsFolder(hostFolder)));
    const found: RunFolder[] = [];
    for (const name of names) {
      const path = join(runsFolder(hostFolder), name);
      try {
        const record = await readJsonFile(join(path, RUN_FILES.record), (value) => recordSchema.parse(value));
        if (record) found.push(new RunFolder(path, record));
      } catch (error) {
        // One damaged record must not cost the host its other guests. The lock on its disk still prevents a second run.
        logger.error({ run: name, cause: messageOf(error) }, 'leaving alone a run whose record cannot be read');
      }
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
      await writeJsonFile(this.file('record'), this.current);
      await syncPath(dirname(this.path));
    });
  }

  update(change: RecordChange): Promise<void> {
    this.current = { ...this.current, ...change };
    return this.inTurn(() => writeJsonFile(this.file('record'), this.current));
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

  private inTurn(write: () => Promise<void>): Promise<void> {
    const done = this.writing.then(write);
    this.writing = done.catch(() => undefined);
    return done;
  }
}
