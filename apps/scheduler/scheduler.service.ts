import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { Scheduler } from '#libs/control';

@Injectable()
export class SchedulerService implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly stopping = new AbortController();
  private wake: () => void = () => undefined;

  constructor(private readonly platform: Platform) {}

  onApplicationBootstrap(): void {
    void this.run(this.stopping.signal);
  }

  onModuleDestroy(): void {
    this.stopping.abort();
    this.wake();
  }

  private async run(stopped: AbortSignal): Promise<void> {
    const { platform } = this;
    if (!(await platform.begun(stopped))) return;
    const scheduler = new Scheduler(platform.replica.cluster);
    const unsubscribe = platform.replica.onChanges((changes) => {
      for (const change of changes) scheduler.notice(change);
      this.wake();
    });
    while (!stopped.aborted) {
      const plan = scheduler.plan();
      if (plan.length > 0) await platform.propose('scheduler', plan, stopped);
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
    unsubscribe();
  }
}
