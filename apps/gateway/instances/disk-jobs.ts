import { Injectable } from '@nestjs/common';
import { HEADERS } from '#libs/contract';
import { type Instance, streamOf } from '#libs/domain';
import { ApiProblem } from '../http/problems';
import { type Exchange, hangUpSignal } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { InstanceWaits } from './instance-waits';

/** A job that misses its deadline ends only on its host's word, so this often the wait asks whether that can come. */
const ROUND_MS = 5000;

/** Waits for work on an instance's disks, so that the answer to a request is its outcome. */
@Injectable()
export class DiskJobs {
  constructor(
    private readonly reader: ClusterReader,
    private readonly waits: InstanceWaits,
  ) {}

  /** Takes an instance as a command left it, and gives it as the job of that command left it. Throws if that failed. */
  async outcome(ordered: Instance, exchange: Exchange): Promise<Instance> {
    const { job } = ordered;
    if (!job) return ordered;
    const hangUp = hangUpSignal(exchange);
    const isOver = (instance: Instance): boolean => instance.job?.id !== job.id;
    const live = (): Instance | undefined => this.reader.cluster.instances.get(ordered.id);
    for (let now = live(); now && !isOver(now); now = live()) {
      hangUp.throwIfAborted();
      if (now.job?.deadline === null && !this.isUp(job.host)) {
        throw new ApiProblem(
          'unavailable',
          `its host ${job.host} is silent, so the ${job.kind} may or may not be done`,
        );
      }
      await this.waits.until(now, isOver, ROUND_MS, hangUp);
    }
    const ended = await this.firstAfter(ordered, isOver);
    exchange.reply.header(HEADERS.position, ended.position);
    const error = ended.lastJob?.id === job.id ? ended.lastJob.error : `${ended.spec.name} is ${ended.state}`;
    if (error !== null) throw new ApiProblem('conflict', `the ${job.kind} failed: ${error}`);
    return ended;
  }

  private isUp(host: string): boolean {
    return this.reader.cluster.hosts.named(host)[0]?.liveness === 'up';
  }

  /** From the log, since a retry may come when other jobs have followed. */
  private async firstAfter({ id, position }: Instance, test: (instance: Instance) => boolean): Promise<Instance> {
    const upTo = this.reader.cluster.position;
    for (const event of await this.reader.events({ stream: streamOf('instance', id), after: position, upTo })) {
      const [instance] = await this.reader.entitiesAt('instance', [id], event.position);
      if (instance && (test(instance) || instance.state === 'destroyed')) return instance;
    }
    throw new Error(`the job of instance ${id} ended without an event`);
  }
}
