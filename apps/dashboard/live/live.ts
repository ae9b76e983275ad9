// Keeps what is on screen up to date. An event only says that something changed: the views then ask again, so the page
// holds none of the gateway's rules. Rounds of asking never overlap, and each rests for as long as it took, which bounds
// what an open page costs a busy gateway.
import { QueryCache, QueryClient } from '@tanstack/react-query';
import { ApiError, type BrowserClient, sleep } from '#libs/client/browser';
import { type ClusterView, routes } from '#libs/contract';
import { isRefusal } from '../parts/refusal';
import { askInventory, Inventory } from './inventory';

const LEAST_REST_MS = 100;
const MOST_REST_MS = 2000;
/** Heartbeats are not events, so an overdue host or a migration's progress shows only by asking. */
const TICK_MS = 3000;
const RETRY_MS = 1000;
const UNUSED_MS = 5000;

/** It begins the key of each query. Only what is of the present is asked again after an event. */
export type QueryKind = 'present' | 'past' | 'timed';

type Start = Pick<ClusterView, 'position' | 'generation'>;

const isUnauthenticated = (error: unknown): boolean => error instanceof ApiError && error.status === 401;

export class Live {
  private static made = 0;
  readonly id = ++Live.made;
  readonly inventory: Inventory;
  readonly queries: QueryClient;
  private isBehind = false;
  private isAsking = false;

  constructor(
    private readonly client: BrowserClient,
    private start: Start | undefined,
    private readonly onRevoked: () => void,
  ) {
    this.inventory = new Inventory((query) => askInventory(client, query));
    this.queries = new QueryClient({
      queryCache: new QueryCache({ onError: (error) => isUnauthenticated(error) && onRevoked() }),
      // The client retries by itself, and a cluster on this machine needs no network.
      defaultOptions: {
        queries: { retry: false, networkMode: 'always', refetchOnWindowFocus: false, gcTime: UNUSED_MS },
      },
    });
  }

  /** Resolves once the views show all that the client has seen, its own changes included. */
  refresh(): Promise<void> {
    return this.queries.invalidateQueries({ queryKey: ['present' satisfies QueryKind] });
  }

  /** Follows the log until the signal, through any outage. */
  async follow(project: string | undefined, signal: AbortSignal, onLink: (isUp: boolean) => void): Promise<void> {
    const tick = setInterval(() => this.tick(), TICK_MS);
    while (!signal.aborted) {
      try {
        await this.followOnce(project, signal, onLink);
      } catch (error) {
        if (isUnauthenticated(error)) this.onRevoked();
        else onLink(isRefusal(error));
        await sleep(RETRY_MS);
      }
    }
    clearInterval(tick);
  }

  /** No event makes a view of the past ask again, so one that got no answer would stay without. */
  private tick(): void {
    void this.catchUp();
    void this.queries.invalidateQueries(
      { predicate: ({ state }) => state.status === 'error' && !isRefusal(state.error) },
      { cancelRefetch: false },
    );
  }

  private async followOnce(
    project: string | undefined,
    signal: AbortSignal,
    onLink: (isUp: boolean) => void,
  ): Promise<void> {
    const { position: after, generation } = this.start ?? (await this.startAfresh());
    this.start = undefined;
    const onResume = (): void => {
      onLink(true);
      void this.catchUp();
    };
    const onBreak = (): void => onLink(false);
    const events = this.client.follow({ project, after, generation }, { signal, onBreak, onResume });
    onLink(true);
    for await (const event of events) {
      if (event.type === 'drover.cluster.restored') return;
      this.inventory.note(event);
      void this.catchUp();
    }
  }

  /** Events were missed, and the log may even have been set back, so nothing that is known still counts. */
  private async startAfresh(): Promise<Start> {
    this.client.forgetPosition();
    const start = await this.client.call(routes.getCluster);
    this.inventory.forget();
    void this.queries.invalidateQueries();
    return start;
  }

  private async catchUp(): Promise<void> {
    this.isBehind = true;
    if (this.isAsking) return;
    this.isAsking = true;
    do {
      const began = performance.now();
      const queryKey = ['present' satisfies QueryKind];
      // An answer that is on its way may be from before the event, and cutting it short could starve a slow one.
      this.isBehind = this.queries.isFetching({ queryKey }) > 0;
      await this.queries.invalidateQueries({ queryKey }, { cancelRefetch: false });
      await sleep(Math.min(Math.max(LEAST_REST_MS, performance.now() - began), MOST_REST_MS));
    } while (this.isBehind);
    this.isAsking = false;
  }
}
