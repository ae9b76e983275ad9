// A restore is decided from what its backup says of itself. The gateway has no key, so it asks a worker for that.
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { z } from 'zod';
import { encodeJson, Platform, SUBJECTS } from '#libs/bus';
import { isExclusiveKind, isStored } from '#libs/domain';
import { Failure, pause } from '#libs/runtime';
import { Stores } from './stores';

const questionSchema = z.object({ backup: z.string() });

/** The backup may be newer than this worker's replica. */
const CATCH_UP_MS = 2000;

/** Most prunes and checks are short. */
const MOST_WAITED_MS = 60_000;
const POLL_MS = 100;

@Injectable()
export class ContentsService implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly stopping = new AbortController();

  constructor(
    private readonly platform: Platform,
    private readonly stores: Stores,
  ) {}

  onApplicationBootstrap(): void {
    const stop = this.platform.bus.requests.answer(SUBJECTS.backupContents, (question) => this.answer(question));
    this.stopping.signal.addEventListener('abort', stop);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }

  private async answer(question: unknown): Promise<Uint8Array> {
    const { signal } = this.stopping;
    const { backup: id } = questionSchema.parse(question);
    const { replica } = this.platform;
    await this.waitFor(CATCH_UP_MS, () => !!replica.cluster.backups.get(id)?.stored);
    const backup = replica.cluster.backups.get(id);
    if (!backup || !isStored(backup)) throw new Failure('the backup was deleted');
    const holder = (): string | undefined =>
      replica.cluster.jobs.usingStore(backup.store).find(({ kind, claim }) => claim && isExclusiveKind(kind))?.id;
    await this.waitFor(MOST_WAITED_MS, () => holder() === undefined);
    const job = holder();
    if (job !== undefined)
      throw new Failure(
        `the job ${job} has the store ${backup.store} to itself. Wait for that, or have an admin cancel it`,
      );
    const { readContents } = await import('./manifest.js');
    return encodeJson(
      await this.stores.read(backup.store, signal, (session) => readContents(session, backup.stored.snapshot)),
    );
  }

  private async waitFor(ms: number, isSo: () => boolean): Promise<void> {
    const { signal } = this.stopping;
    for (const end = performance.now() + ms; !isSo() && performance.now() < end && !signal.aborted;)
      await pause(POLL_MS, signal);
  }
}
