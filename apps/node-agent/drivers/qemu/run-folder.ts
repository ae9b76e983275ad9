import { mkdir, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { forwardSchema, idSchema, type Run, runSpecSchema } from '#libs/control';
import { type Logger, messageOf, readJsonFile, syncPath, writeJsonFile } from '#libs/runtime';
import { orIfAbsent } from './absence';
import { processIdSchema } from './process';

export const RUN_FILES = {
  record: 'run.json',
  seed: 'seed',
  output: 'qemu.log',
  pid: 'qemu.pid',
  monitor: 'monitor.sock',
  guestAgent: 'agent.sock',
  console: 'console.sock',
} as const;

const endSchema = z.discriminatedUnion('state', [
  z.object({ state: z.literal('exited') }),
  z.object({ state: z.literal('failed'), reason: z.string(), booted: z.boolean() }),
]);

/** Each field is written before the step that it speaks of, so the record never knows less than has happened. */
const recordSchema = z.object({
  run: idSchema,
  instance: idSchema,
  spec: runSpecSchema,
  process: processIdSchema.optional(),
  boot: z.object({ forwards: z.array(forwardSchema.extend({ hostAddress: z.string() })) }).optional(),
  /** What the run is reported as once its process is gone. */
  end: endSchema.optional(),
});

export type End = z.infer<typeof endSchema>;
export type RunRecord = Readonly<z.infer<typeof recordSchema>>;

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
        logger.error({ run: name, reason: messageOf(error) }, 'leaving alone a run whose record cannot be read');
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

  update(change: Pick<RunRecord, 'process' | 'boot' | 'end'>): Promise<void> {
    this.current = { ...this.current, ...change };
    return this.inTurn(() => writeJsonFile(this.file('record'), this.current));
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
