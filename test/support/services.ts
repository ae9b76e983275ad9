import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import { type Backing, startBacking } from '../../apps/launcher/backing';
import { Api } from './api';
import { drover, type Program } from './program';

export const TOKEN = 'a-token-of-enough-characters';

export const WITH_METRICS = { DROVER_METRICS_LISTEN: '127.0.0.1:0' };

/** Waits until a process with a gateway listens. */
export const apiOf = async (program: Program): Promise<Api> =>
  new Api((await program.prints(/"url":"(http[^"]+)"/))[1], TOKEN);

/** A cluster of `drover serve` processes, so that one service can be killed without the others. */
export class Services {
  api!: Api;
  gateway!: Program;
  readonly dir = mkdtempSync(join(tmpdir(), 'drover-services-'));
  private readonly cleanUps: (() => unknown)[] = [];
  backing!: Backing;

  /** Starts Postgres, NATS, and one process with the gateway and these services. */
  async start(...others: string[]): Promise<void> {
    await this.startBacking();
    await this.startGateway(...others);
  }

  async startBacking(): Promise<void> {
    this.backing = await startBacking(this.dir, pino({ enabled: false }));
    this.onRemove(() => this.backing.stop());
  }

  async startGateway(...others: string[]): Promise<void> {
    this.gateway = this.serve('gateway', ...others);
    this.api = await apiOf(this.gateway);
  }

  get env() {
    return {
      DROVER_DATABASE_URL: this.backing.databaseUrl,
      DROVER_NATS_URL: this.backing.nats.url,
      DROVER_NATS_KEYS: join(this.dir, 'nats-keys.json'),
      DROVER_ADMIN_TOKEN: TOKEN,
      DROVER_LISTEN: '127.0.0.1:0',
      DROVER_DIR: this.dir,
    };
  }

  serve(...services: string[]): Program {
    return this.run(['serve', ...services], WITH_METRICS);
  }

  run(args: readonly string[], env: NodeJS.ProcessEnv = {}): Program {
    const program = drover(args, { ...this.env, ...env });
    this.onRemove(() => program.stop('SIGKILL'));
    return program;
  }

  onRemove(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  async remove(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
    rmSync(this.dir, { recursive: true, force: true });
  }
}
