import { listen, natsTransport, type Platform, provide, type Service } from '#libs/bus';
import { BackupWorkerModule } from './backup-worker.module';
import { WORKER_OPTIONS, type WorkerOptions } from './stores';

export async function startBackupWorker(platform: Platform, options: WorkerOptions): Promise<Service> {
  const providers = [provide(platform), { provide: WORKER_OPTIONS, useValue: options }];
  const transport = natsTransport(platform.nats, 'backup-worker');
  const service = await listen({ module: BackupWorkerModule, providers }, transport, platform.logger);
  return { stop: () => service.close() };
}
