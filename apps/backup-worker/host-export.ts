// The worker's end of a host's export. An export does not outlive its agent, so work that loses one begins again. What
// it had stored by then is not stored twice.
import { randomBytes } from 'node:crypto';
import type { ZodType } from 'zod';
import { answerSchemas, type Call, type DiskExport } from '#libs/control';
import type { NbdTarget } from '#libs/nbd';
import { Failure, pause } from '#libs/runtime';
import type { Task } from './task';

type Request = Pick<Extract<Call, { call: 'open-export' }>, 'since' | 'files'>;

const MAX_ATTEMPTS = 3;
const CALL_MS = 15_000;
const RETRY_MS = 200;
const REPORT_MS = 1000;

/** Long enough for an agent to restart. */
const SILENCE_MS = 60_000;

class HostRefused extends Failure {}

/** Gives nothing if the host does not answer. */
export async function ask<T>(task: Task, host: string, call: Call, schema: ZodType<T>): Promise<T | undefined> {
  const answer = await task.bus.call(host, call, CALL_MS);
  const { data: refusal } = answerSchemas.error.safeParse(answer);
  if (refusal) throw new HostRefused(refusal.error);
  return schema.safeParse(answer).data;
}

export function targetIn({ address, port, key, disks }: DiskExport, name: string): NbdTarget {
  const disk = disks.find((each) => each.name === name);
  if (!disk) throw new Failure(`Its host did not export the disk ${name}.`);
  return { address, port, key, export: disk.export };
}

class Attempt {
  private readonly host = this.task.job.host ?? '';
  private readonly names = { job: this.task.job.id, attempt: randomBytes(8).toString('hex') };

  constructor(private readonly task: Task) {}

  /** The host has its own deadline for what it does meanwhile, such as fetching an image. */
  async open(request: Request): Promise<DiskExport> {
    const { task, host } = this;
    task.step('waiting for its host');
    const call = { call: 'open-export', ...this.names, ...request } as const;
    for (let heardAt = performance.now(); performance.now() - heardAt < SILENCE_MS;) {
      task.signal.throwIfAborted();
      const answer = await ask(task, host, call, answerSchemas.openExport);
      if (answer?.export) return answer.export;
      if (answer) heardAt = performance.now();
      task.keepAlive();
      await pause(RETRY_MS, task.signal);
    }
    throw new Failure(`Its host ${host} does not answer.`);
  }

  /** Tells the host how far the work is. Gives what is wrong with the export, or nothing if the host is silent. */
  report(): Promise<HostRefused | null | undefined> {
    const call = { call: 'export-progress', ...this.names, ...this.task.progress } as const;
    return ask(this.task, this.host, call, answerSchemas.exportProgress).then(
      (answer) => answer && null,
      (error: unknown) => (error instanceof HostRefused ? error : undefined),
    );
  }

  async during<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const over = new AbortController();
    const signal = AbortSignal.any([over.signal, this.task.signal]);
    const watch = async (): Promise<void> => {
      for (;;) {
        await pause(REPORT_MS, signal);
        if (signal.aborted) return;
        const fault = await this.report();
        if (fault) over.abort(fault);
      }
    };
    void watch();
    return work(signal).finally(() => over.abort());
  }
}

export async function withExport<T>(
  task: Task,
  request: Request,
  work: (exported: DiskExport, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  for (let count = 1; ; count++) {
    const attempt = new Attempt(task);
    const exported = await attempt.open(request);
    try {
      return await attempt.during((signal) => work(exported, signal));
    } catch (error) {
      task.signal.throwIfAborted();
      // A read that fails says little, and the host knows why. If its export is sound, the fault lies at this end.
      const fault = await attempt.report();
      if (fault === null || count === MAX_ATTEMPTS) throw fault ?? error;
      task.logger.warn({ cause: fault?.message ?? 'its host is silent' }, 'lost an export, and begins again');
    }
  }
}
