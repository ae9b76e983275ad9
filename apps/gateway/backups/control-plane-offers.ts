// Only gateways have the blobs and the keys, so a backup-worker gets the control plane's backup from one of them.
import { randomUUID } from 'node:crypto';
import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { bytesSubject, encodeJson, Platform, SUBJECTS } from '#libs/bus';
import { logFailure } from '#libs/runtime';
import { ControlPlaneBackups } from './control-plane';

@Injectable()
export class ControlPlaneOffers implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly stopping = new AbortController();

  constructor(
    private readonly backups: ControlPlaneBackups,
    private readonly platform: Platform,
  ) {}

  onApplicationBootstrap(): void {
    const stop = this.platform.bus.requests.answer(SUBJECTS.controlPlaneBackup, () => this.offer());
    this.stopping.signal.addEventListener('abort', stop);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }

  /** Answers with the name of the offer, once the moment of the backup is fixed. */
  private offer(): Promise<Uint8Array> {
    const { bus, logger } = this.platform;
    const name = randomUUID();
    return new Promise((resolve, reject) => {
      const sent = this.backups.with((_manifest, bytes) => {
        const offered = bus.requests.offer(bytesSubject(name), bytes, this.stopping.signal);
        resolve(encodeJson({ name }));
        return offered;
      });
      sent.catch(reject);
      sent.catch(logFailure(logger, "cannot hand over the control plane's backup"));
    });
  }
}
