// Callers who make and destroy more instances than the hosts have room for. Each sends a command with one key to the
// gateways in turn until it is acknowledged, and sends every creation once more after that.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, type Client } from '#libs/client';
import { routes } from '#libs/contract';
import { awaited } from './member';

const CALLERS = 4;
const KEPT_EACH = 4;
/** A caller that hears nothing for this long tries the other gateway. */
const TIMEOUT_MS = 2000;
const RETRY_MS = 100;

export type Ledger = Readonly<{
  /** The id that each name's creation was acknowledged with. */
  created: Map<string, string>;
  destroyed: Set<string>;
  faults: string[];
}>;

export class Load {
  readonly ledger: Ledger = { created: new Map(), destroyed: new Set(), faults: [] };
  /** For each gateway, when the newest creation that it has acknowledged was sent. */
  private readonly servedSince = new Map<Client, number>();
  private readonly callers: Promise<void>[];
  private state: 'on' | 'finishing' | 'off' = 'on';
  private turn = 0;

  constructor(
    private readonly gateways: readonly [Client, ...Client[]],
    private readonly restMs: number,
  ) {
    this.callers = Array.from({ length: CALLERS }, (_, caller) => this.run(caller));
  }

  /** Resolves once this many gateways have acknowledged a creation that was sent after this call. */
  served(gateways = 1): Promise<void> {
    const now = performance.now();
    const isServed = (): boolean => [...this.servedSince.values()].filter((at) => at > now).length >= gateways;
    return awaited('a command to be acknowledged', isServed);
  }

  /** Lets each command that is under way be acknowledged. */
  async finish(): Promise<void> {
    this.state = 'finishing';
    let isDone = false;
    void Promise.all(this.callers).then(() => (isDone = true));
    await awaited('the last commands', () => isDone);
  }

  abandon(): void {
    this.state = 'off';
  }

  private async run(caller: number): Promise<void> {
    const { created, destroyed, faults } = this.ledger;
    const kept: string[] = [];
    for (let serial = 0; this.state === 'on'; serial++) {
      const [name, key] = [`load-${caller}-${serial}`, randomUUID()];
      const id = await this.create(name, key, true);
      if (id === undefined) continue;
      created.set(name, id);
      const again = await this.create(name, key, false);
      if (again !== id) faults.push(`${name} was acknowledged as ${id}, and its repeat as ${again ?? 'nothing'}`);
      const ref = kept.push(id) > KEPT_EACH ? kept.shift() : undefined;
      const destruction = { ref, key: randomUUID() };
      if (
        ref &&
        (await this.insist((gateway, signal) => gateway.call(routes.destroyInstance, { ...destruction, signal })))
      )
        destroyed.add(ref);
      await sleep(this.restMs);
    }
  }

  private create(name: string, key: string, isNew: boolean): Promise<string | undefined> {
    return this.insist(async (gateway, signal) => {
      const sentAt = performance.now();
      const body = { name, driver: 'sim', memoryMiB: 1024 } as const;
      const answer = await gateway.call(routes.createInstance, { body, key, signal });
      if (isNew) this.servedSince.set(gateway, Math.max(sentAt, this.servedSince.get(gateway) ?? 0));
      return 'id' in answer ? answer.id : undefined;
    });
  }

  /** No command of the load deserves a refusal, so one is a fault. */
  private async insist<T>(send: (gateway: Client, signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    for (let turn = this.turn++; this.state !== 'off'; turn++) {
      try {
        return await send(
          this.gateways[turn % this.gateways.length] ?? this.gateways[0],
          AbortSignal.timeout(TIMEOUT_MS),
        );
      } catch (error) {
        if (error instanceof ApiError && error.status !== 503 && error.status !== 429) {
          this.ledger.faults.push(`a command was answered with ${error.status}: ${error.detail}`);
          break;
        }
      }
      await sleep(RETRY_MS);
    }
    return undefined;
  }
}
