// Changes the layers of a disk that a guest has open.
//
// The manifest and QEMU cannot change in one step, and the agent or the guest may die between the two. So they differ
// only in ways that read the same: the manifest gains an empty top before QEMU does, and loses a merged layer after
// QEMU does. That is why the top is never merged as it is: the guest would go on to write below a stale layer.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Progress } from '#libs/control';
import { Failure } from '#libs/runtime';
import { carryingBitmaps, dropBitmaps } from '../../backups/live-bitmaps';
import { fileNodeOf } from '../../opening';
import { type LiveGuest, nodeAbove, STREAM_JOB } from '../../live-guest';
import { withProgress } from '../../progress';
import type { Layers, Stack } from './layers';
import { chainOf, fallenBackTo, isTooDeep, type Merge, spareBelowTop, without, withTag, withTop } from './manifest';
import { mergeAtRest, nextMerge } from './merge';

const FIRST_POLL_MS = 5;
const LAST_POLL_MS = 500;

const nodesSchema = z.array(
  z.object({ 'node-name': z.string(), ro: z.boolean(), image: z.object({ 'virtual-size': z.number() }) }),
);

const devicesSchema = z.array(z.object({ inserted: z.object({ 'node-name': z.string() }).optional() }));

const jobsSchema = z.array(
  z.object({
    id: z.string(),
    status: z.string(),
    error: z.string().optional(),
    'current-progress': z.number(),
    'total-progress': z.number(),
  }),
);

/** A layer that a clone shared when QEMU started is not writable, even once the clone has gone. */
type LayerNode = Readonly<{ layer: string; name: string; bytes: number; isWritable: boolean }>;

export class LiveLayers {
  private readonly job = `merge-${this.layers.nodeNameOf('job')}`;

  constructor(
    private readonly layers: Layers,
    private readonly guest: LiveGuest,
  ) {}

  /** The layer that the guest writes to. A higher one was only staged, unless the disk has no device. */
  async top(stack: Stack): Promise<LayerNode | undefined> {
    const nodes = await this.nodes(stack);
    const devices = nodes.length > 1 ? devicesSchema.parse(await this.guest.qmp('query-block', {})) : [];
    return nodes.find(({ name }) => devices.some(({ inserted }) => inserted?.['node-name'] === name)) ?? nodes[0];
  }

  async requireTop(stack: Stack): Promise<LayerNode> {
    return (await this.top(stack)) ?? this.refuse();
  }

  /** Reads the disk, and brings its manifest and QEMU into step wherever an earlier attempt left off. */
  async settle(): Promise<Stack> {
    let stack = await this.layers.read();
    if (stack.manifest.merging) {
      await this.awaitJob();
      stack = await this.dropMerged(stack);
    }
    const { layer } = await this.requireTop(stack);
    if (layer === stack.manifest.top) return stack;
    const staged = (await this.nodes(stack)).find((node) => node.layer === stack.manifest.top);
    if (staged) await this.guest.qmp('blockdev-del', { 'node-name': staged.name });
    return this.layers.change(stack, fallenBackTo(stack.manifest, layer));
  }

  /** Gives the actions that put a new top on the disk. The present one becomes the snapshot `tag`, if one is given. */
  async stage(stack: Stack, tag?: string): Promise<object[]> {
    const { layers, guest } = this;
    const old = await this.requireTop(stack);
    // Once the layer is frozen, a bitmap that is not sound could not be removed, and would keep a merge from growing it.
    await dropBitmaps(guest, old.name);
    const layer = await layers.addEmpty(old.bytes);
    const pushed = withTop(stack.manifest, layer, old.layer);
    await layers.change(stack, tag === undefined ? pushed : withTag(pushed, tag, old.layer));
    const overlay = layers.nodeNameOf(layer);
    const node = await layers.nodeOf(layer, layers.folder.pathOf(layer), overlay, 'write', (path) =>
      guest.pass(path, 'write'),
    );
    await guest.qmp('blockdev-add', { ...node, backing: null });
    // In this order no write comes between them.
    const snapshot = { type: 'blockdev-snapshot', data: { node: old.name, overlay } };
    return [snapshot, ...(await carryingBitmaps(guest, old.name, overlay))];
  }

  async tidy(from: Stack): Promise<void> {
    let stack = await this.mergeFrozen(from);
    if (await this.nextMerge(stack, 'with the top')) {
      try {
        await this.guest.qmp('transaction', { actions: await this.stage(stack) });
      } finally {
        stack = await this.settle();
      }
      stack = await this.mergeFrozen(stack);
    }
    if (isTooDeep(stack.manifest)) await this.pullIntoTop(stack);
  }

  private async nextMerge(stack: Stack, where: 'with the top' | 'below the top'): Promise<Merge | undefined> {
    const readOnly = (await this.nodes(stack)).flatMap(({ layer, isWritable }) => (isWritable ? [] : layer));
    const allows = ({ upper, lower }: Merge): boolean =>
      !readOnly.includes(lower) && (upper === stack.manifest.top) === (where === 'with the top');
    return nextMerge(this.layers, stack, allows);
  }

  private async mergeFrozen(from: Stack): Promise<Stack> {
    let stack = from;
    for (let merge; (merge = await this.nextMerge(stack, 'below the top'));) {
      const isOpen = chainOf(stack.manifest).includes(merge.upper);
      stack = await (isOpen ? this.commit(stack, merge) : mergeAtRest(this.layers, stack, merge));
    }
    return stack;
  }

  private async commit(stack: Stack, { upper, lower }: Merge): Promise<Stack> {
    const names = { 'top-node': await this.nameOf(stack, upper), 'base-node': await this.nameOf(stack, lower) };
    return this.runJob(stack, [upper], 'block-commit', { ...names, 'backing-file': `${lower}.qcow2` });
  }

  /** Copies layers that clones share into the top. The lowest holds most of the data, so it stays. */
  private async pullIntoTop(stack: Stack): Promise<void> {
    const spare = spareBelowTop(stack.manifest);
    const lowest = spare.pop();
    if (lowest === undefined || spare.length === 0) return;
    const base = { 'base-node': await this.nameOf(stack, lowest), 'backing-file': `${lowest}.qcow2` };
    await this.runJob(stack, spare, 'block-stream', { ...base, ...STREAM_JOB });
  }

  private async runJob(from: Stack, merging: string[], command: string, args: object): Promise<Stack> {
    const device = (await this.requireTop(from)).name;
    const stack = await this.layers.change(from, { ...from.manifest, merging });
    await this.guest.qmp(command, { 'job-id': this.job, device, 'auto-dismiss': false, ...args });
    const error = await this.awaitJob();
    const after = await this.dropMerged(stack);
    if (chainOf(after.manifest).some((layer) => merging.includes(layer)))
      throw new Failure(
        `QEMU could not merge its layers: ${error ?? 'it gave up, as it does if the pool is full or cannot be read'}`,
      );
    return after;
  }

  /** Gives the job's error, if it had one. */
  private awaitJob(): Promise<string | undefined> {
    let progress: Progress = { doing: 'merging a disk', doneBytes: 0, totalBytes: null };
    const follow = async (): Promise<string | undefined> => {
      for (let waitMs = FIRST_POLL_MS; ; waitMs = Math.min(2 * waitMs, LAST_POLL_MS)) {
        const job = jobsSchema.parse(await this.guest.qmp('query-jobs', {})).find(({ id }) => id === this.job);
        if (!job) return undefined;
        if (job.status === 'concluded') return this.guest.qmp('job-dismiss', { id: job.id }).then(() => job.error);
        progress = { ...progress, doneBytes: job['current-progress'], totalBytes: job['total-progress'] };
        await sleep(waitMs);
      }
    };
    return withProgress([this.layers.plain], () => progress, follow());
  }

  /** A node that was once the top outlives its place in the chain. QEMU refuses to delete one that still has it. */
  private async dropMerged(stack: Stack): Promise<Stack> {
    const { merging = [], ...rest } = stack.manifest;
    await this.requireTop(stack);
    for (const { layer, name } of await this.nodes(stack)) {
      if (merging.includes(layer)) await this.guest.qmp('blockdev-del', { 'node-name': name }).catch(() => undefined);
    }
    const open = (await this.nodes(stack)).map(({ layer }) => layer);
    return this.layers.change(stack, merging.filter((layer) => !open.includes(layer)).reduce(without, rest));
  }

  /** Those of its chain that QEMU has, from the top down. */
  private async nodes({ manifest }: Stack): Promise<LayerNode[]> {
    const all = nodesSchema.parse(await this.guest.qmp('query-named-block-nodes', { flat: true }));
    const names = all.map((node) => node['node-name']);
    return chainOf(manifest).flatMap((layer) => {
      const name = nodeAbove(names, this.layers.keyOf(layer));
      const node = all.find((each) => each['node-name'] === name);
      if (!node || name === undefined) return [];
      const file = all.find((each) => each['node-name'] === fileNodeOf(name, this.layers.keyOf(layer)));
      // The top that a QEMU started with was passed for writing, though one of 0.1.0 has since made its file read-only.
      const isWritable = !file?.ro || name !== this.layers.nodeNameOf(layer);
      return { layer, name, bytes: node.image['virtual-size'], isWritable };
    });
  }

  private async nameOf(stack: Stack, wanted: string): Promise<string> {
    return ((await this.nodes(stack)).find(({ layer }) => layer === wanted) ?? this.refuse()).name;
  }

  private refuse(): never {
    throw new Failure(`The guest does not have ${this.layers.plain} open. Stop it, and try again.`);
  }
}
