import assert from 'node:assert';
import { Controller } from '@nestjs/common';
import { JobView, routes, StoreKeyView, StoreList, StoreView } from '#libs/contract';
import { type Command, findStore } from '#libs/domain';
import { randomKey } from '#libs/runtime';
import { isAdmin } from '../access/caller';
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { JobWaits } from '../jobs/job-waits';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { Timeline } from '../shared/timeline';
import { storeView } from './views';

@Controller()
export class StoresController {
  constructor(
    private readonly commands: Commands,
    private readonly jobs: JobWaits,
    private readonly reader: ClusterReader,
    private readonly timeline: Timeline,
  ) {}

  @Serve(routes.createStore)
  async create(@In() input: Input<typeof routes.createStore>): Promise<StoreView> {
    this.jobs.requireWorker();
    const command = { type: 'CreateStore', request: input.body, newKey: randomKey() } as const;
    const { entity, position } = await this.jobs.after(
      'store',
      await this.commands.send('store', input, command),
      input,
    );
    return this.timeline.afterCommand(position, input, ({ cluster }) => storeView(cluster, entity, true));
  }

  @Serve(routes.listStores)
  list(@In() input: Input<typeof routes.listStores>): Promise<StoreList> {
    return this.timeline.asOf(input, ({ cluster }) =>
      pageOf(cluster.stores.values(), input.query, (store) => storeView(cluster, store, isAdmin(input))),
    );
  }

  @Serve(routes.getStore)
  show(@In() input: Input<typeof routes.getStore>): Promise<StoreView> {
    return this.timeline.asOf(input, ({ cluster }) =>
      storeView(cluster, orThrow(findStore(cluster, input.ref)), isAdmin(input)),
    );
  }

  @Serve(routes.changeStore)
  change(@In() input: Input<typeof routes.changeStore>): Promise<StoreView> {
    return this.send(input, { type: 'ChangeStore', store: input.ref, changes: input.body });
  }

  @Serve(routes.deleteStore)
  delete(@In() input: Input<typeof routes.deleteStore>): Promise<StoreView> {
    return this.send(input, { type: 'DeleteStore', store: input.ref, force: input.query.force });
  }

  /** It takes no idempotency key, so that every answer is in the log. */
  @Serve(routes.fetchStoreKey)
  async key(@In() input: Input<typeof routes.fetchStoreKey>): Promise<StoreKeyView> {
    const command = { type: 'FetchStoreKey', store: input.ref } as const;
    const { entity } = await this.commands.submit('store', input, { command, actor: input.request.caller.name });
    const { key } = orThrow(findStore(this.reader.cluster, entity.id)).secrets;
    assert(key !== undefined, 'a store has its key for as long as it exists');
    input.reply.header('cache-control', 'no-store');
    return { key };
  }

  @Serve(routes.checkStore)
  check(@In() input: Input<typeof routes.checkStore>): Promise<JobView> {
    return this.begin(input, { kind: 'check', readData: input.body.readData });
  }

  @Serve(routes.scanStore)
  scan(@In() input: Input<typeof routes.scanStore>): Promise<JobView> {
    return this.begin(input, { kind: 'scan' });
  }

  @Serve(routes.copyStore)
  copy(@In() input: Input<typeof routes.copyStore>): Promise<JobView> {
    return this.begin(input, { kind: 'copy', to: input.body.to });
  }

  @Serve(routes.pruneStore)
  prune(@In() input: Input<typeof routes.pruneStore>): Promise<JobView> {
    return this.begin(input, { kind: 'prune' });
  }

  @Serve(routes.repairStore)
  repair(@In() input: Input<typeof routes.repairStore>): Promise<JobView> {
    return this.begin(input, { kind: 'repair' });
  }

  private send(exchange: Exchange, command: Command): Promise<StoreView> {
    return this.commands.show('store', exchange, command, ({ entity }, { cluster }) =>
      storeView(cluster, entity, true),
    );
  }

  private begin(input: Exchange & Readonly<{ ref: string }>, work: Command<'WorkOnStore'>['work']): Promise<JobView> {
    const command = { type: 'WorkOnStore', store: input.ref, work } as const;
    return this.commands.show('job', input, command, ({ entity }, { views }) => views.job(entity));
  }
}
