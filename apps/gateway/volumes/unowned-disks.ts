// Only a host can say what lies in a pool. Whatever the log does not own is listed, and is never deleted unasked.
import { Injectable } from '@nestjs/common';
import type { ZodType } from 'zod';
import { Platform } from '#libs/bus';
import { answerSchemas, type Call, type DiskRef, type FoundDisk } from '#libs/control';
import { countsSpace, hostsWith, isGivenToHost, ownershipIn, type Pool } from '#libs/domain';
import { ClusterReader } from '../shared/cluster-reader';

const ANSWER_MS = 30_000;
const MAX_LISTED = 1000;
const DESCRIBED_AT_ONCE = 100;

export type UnownedDisk = FoundDisk & Readonly<{ host: string }>;

@Injectable()
export class UnownedDisks {
  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {}

  /** With `id`, only the disks that have it. */
  async in(pool: Pool, id?: string): Promise<Readonly<{ disks: UnownedDisk[]; unanswered: string[] }>> {
    const able = hostsWith(this.reader.cluster, pool).filter(countsSpace);
    const hosts = (pool.shared ? able.slice(0, 1) : able).map(({ name }) => name);
    const answers = await Promise.all(hosts.map((host) => this.on(host, pool, id)));
    const absent = [...this.reader.cluster.hosts.values()].filter(
      (host) => isGivenToHost(pool, host.name) && host.liveness !== 'up',
    );
    const unasked = pool.shared && hosts.length > 0 ? [] : absent.map(({ name }) => name);
    return {
      disks: answers.flatMap((disks) => disks ?? []).slice(0, MAX_LISTED),
      unanswered: [...hosts.filter((_, index) => !answers[index]), ...unasked],
    };
  }

  private async on(host: string, pool: Pool, id: string | undefined): Promise<UnownedDisk[] | undefined> {
    const refs: DiskRef[] = [];
    for (let hasMore = true; hasMore;) {
      const page = await this.ask(
        host,
        { call: 'list-disks', storage: pool.name, after: refs.at(-1)?.id },
        answerSchemas.listDisks,
      );
      if (!page) return undefined;
      refs.push(...page.disks);
      hasMore = page.hasMore && page.disks.length > 0;
    }
    // A disk that was made meanwhile has its owner in the log by now.
    const isOwned = ownershipIn(await this.reader.latest());
    const unowned = refs.filter((ref) => (id === undefined || ref.id === id) && !isOwned(ref.id)).slice(0, MAX_LISTED);
    const disks: UnownedDisk[] = [];
    for (let start = 0; start < unowned.length; start += DESCRIBED_AT_ONCE) {
      const call = { call: 'describe-disks' as const, disks: unowned.slice(start, start + DESCRIBED_AT_ONCE) };
      const described = await this.ask(host, call, answerSchemas.describeDisks);
      if (!described) return undefined;
      disks.push(...described.disks.map((disk) => ({ ...disk, host })));
    }
    return disks;
  }

  private async ask<Answer>(host: string, call: Call, schema: ZodType<Answer>): Promise<Answer | undefined> {
    return schema.safeParse(await this.platform.bus.call(host, call, ANSWER_MS)).data;
  }
}
