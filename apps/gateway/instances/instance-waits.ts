import { Inject, Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import type { Instance } from '#libs/domain';
import type { Replica } from '#libs/event-log';

type Watched = Pick<Replica, 'cluster' | 'onChanges'>;
type Watcher = (instance: Instance) => void;

@Injectable()
export class InstanceWaits {
  private readonly watchers = new Map<string, Set<Watcher>>();

  constructor(@Inject(Platform) private readonly platform: Readonly<{ replica: Watched }>) {
    platform.replica.onChanges((changes) => {
      for (const change of changes) {
        if (change.kind === 'instance') this.watchers.get(change.after.id)?.forEach((watch) => watch(change.after));
      }
    });
  }

  /** The instance as it becomes what is wanted, however briefly, or as it is when it ends or the time is up. */
  until(
    found: Instance,
    isWanted: (instance: Instance) => boolean,
    timeoutMs: number,
    hangUp: AbortSignal,
  ): Promise<Instance> {
    const { id } = found;
    const current = (): Instance => this.platform.replica.cluster.instances.get(id) ?? found;
    const isThere = (instance: Instance): boolean => instance.state === 'destroyed' || isWanted(instance);
    if (hangUp.aborted || isThere(current())) return Promise.resolve(current());
    return new Promise((resolve) => {
      const watchers = this.watchers.get(id) ?? new Set();
      const finish = (instance: Instance): void => {
        clearTimeout(timer);
        hangUp.removeEventListener('abort', giveUp);
        if (watchers.delete(watch) && watchers.size === 0) this.watchers.delete(id);
        resolve(instance);
      };
      const watch: Watcher = (instance) => {
        if (isThere(instance)) finish(instance);
      };
      const giveUp = (): void => finish(current());
      const timer = setTimeout(giveUp, timeoutMs);
      hangUp.addEventListener('abort', giveUp);
      this.watchers.set(id, watchers.add(watch));
    });
  }
}
