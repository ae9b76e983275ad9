import { type FileHandle, mkdir, open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type Change, digestsInUse, digestsOf } from '#libs/domain';
import { codeOf, Failure, messageOf, orIfAbsent, writeFileDurably } from '#libs/runtime';
import { ApiProblem } from '../http/problems';
import { GATEWAY_OPTIONS, type GatewayOptions } from '../shared/options';
import { hexOf, listFolder, ofKind } from './folder';
import { Lease } from './lease';
import { sweep } from './sweep';

const SWEEP_PERIOD_MS = 60_000;

/** Changes come in bursts, and one sweep serves them all. */
const SWEEP_DELAY_MS = 250;

const mayFreeBlobs = (change: Change): boolean =>
  (change.kind === 'cluster' && change.before?.recovering !== false) ||
  change.kind === 'image' ||
  change.kind === 'charm' ||
  (change.kind === 'volume' && change.after.removed && change.after.digest !== null) ||
  (change.kind === 'unit' && change.after.removed) ||
  (change.kind === 'instance' && change.after.state === 'destroyed' && digestsOf(change.after.spec).length > 0);

export const noSpace = (): ApiProblem => new ApiProblem('too-large', "the gateway's folder has no space for it");

/** Files that are too large for the log, named by their digest. They last while the log or some work needs them. */
@Injectable()
export class Blobs implements OnModuleInit, OnModuleDestroy {
  private readonly dir: string;
  private sweeping = Promise.resolve();
  private due: NodeJS.Timeout | undefined;
  private closed = false;
  private readonly period = setInterval(() => this.sweepSoon(), SWEEP_PERIOD_MS).unref();
  private readonly unsubscribe: () => void;

  constructor(
    private readonly platform: Platform,
    @Inject(GATEWAY_OPTIONS) options: GatewayOptions,
  ) {
    this.dir = options.blobsDir;
    this.unsubscribe = platform.replica.onChanges((changes) => {
      if (changes.some(mayFreeBlobs)) this.sweepSoon();
    });
  }

  async onModuleInit(): Promise<void> {
    await mkdir(this.dir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw new Failure(`Cannot use the folder ${this.dir}: ${messageOf(error)}`);
    });
    this.sweepSoon();
  }

  onModuleDestroy(): void {
    this.closed = true;
    this.unsubscribe();
    clearInterval(this.period);
    clearTimeout(this.due);
  }

  /** Whatever `work` stores and the log does not name by its end is deleted. */
  async withLease<T>(topic: string, work: (lease: Lease) => Promise<T>, id?: string): Promise<T> {
    let lease: Lease | undefined;
    let mayYetCommit = false;
    try {
      lease = await Lease.take(this.dir, topic, id);
      return await work(lease);
    } catch (error) {
      mayYetCommit = error instanceof ApiProblem && error.code === 'unavailable';
      throw codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT' ? noSpace() : error;
    } finally {
      if (mayYetCommit) lease?.abandon();
      else await lease?.release().catch((error: unknown) => this.warn(error));
      this.sweepSoon();
    }
  }

  /** For what a host's report is about to name. It is kept for the life of a lease, and after that only if the log does. */
  async keepAWhile(work: (lease: Lease) => Promise<void>): Promise<void> {
    const lease = await Lease.take(this.dir, 'report');
    await work(lease).finally(() => lease.abandon());
  }

  async find(digest: string): Promise<FileHandle | undefined> {
    const hex = hexOf(digest);
    if (hex === undefined) return undefined;
    const openIfThere = (path: string): Promise<FileHandle | undefined> => orIfAbsent(undefined, open(path));
    const path = join(this.dir, hex);
    const found = await openIfThere(path);
    if (found) return found;
    // A sweep may have set it aside, or may just have put it back.
    const aside = ofKind(await listFolder(this.dir), 'doomed').find((entry) => entry.hex === hex);
    return (aside && (await openIfThere(aside.path))) ?? openIfThere(path);
  }

  private sweepSoon(): void {
    if (this.closed) return;
    this.due ??= setTimeout(() => {
      this.sweeping = this.sweeping.then(() => this.sweepNow()).catch((error: unknown) => this.warn(error));
    }, SWEEP_DELAY_MS).unref();
  }

  private async sweepNow(): Promise<void> {
    this.due = undefined;
    const { replica } = this.platform;
    if (this.closed || replica.cluster.position === 0 || replica.cluster.root.recovering) return;
    await this.claimFolder();
    await sweep(this.dir, async () => {
      await replica.catchUp();
      const { cluster } = replica;
      // A host may yet report a guest whose image the log has lost.
      return cluster.root.recovering ? { has: () => true } : digestsInUse(cluster);
    });
  }

  /** A gateway that is given the wrong database would find every blob unused. */
  private async claimFolder(): Promise<void> {
    const path = join(this.dir, '.cluster');
    const { id } = this.platform.replica.cluster.root;
    const owner = await orIfAbsent(undefined, readFile(path, 'utf8'));
    if (owner === undefined) await writeFileDurably(path, id);
    else if (owner !== id) throw new Failure(`it is another cluster's. To take it over, delete ${path}`);
  }

  private warn(error: unknown): void {
    if (!this.closed)
      this.platform.logger.warn({ service: 'gateway', cause: messageOf(error) }, 'cannot clear the folder of blobs');
  }
}
