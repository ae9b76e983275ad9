import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type CreateImageRequest, HEADERS, type routes } from '#libs/contract';
import {
  type BootNeeds,
  findInstance,
  idOf,
  type Image,
  IMAGE_FORMATS,
  type ImageContent,
  type InstanceRef,
  hasNicOnRootBus,
  machineNeedsOf,
  QuotaBudget,
} from '#libs/domain';
import { EventReader } from '#libs/event-log';
import { Blobs } from '../blobs/blobs';
import type { Lease } from '../blobs/lease';
import { chunksOf } from '../http/chunks';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import type { Exchange, Input } from '../http/serve';
import { counted, type Doing, GatewayJobs } from '../jobs/gateway-jobs';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands, type Retry, retryOf, tryOut } from '../shared/commands';
import { Captures } from './captures';
import { download } from './download';
import { MAX_IMAGE_BYTES, storeImage } from './store-image';

type Origin = Readonly<{ instance: string } | { url: string; checksum: string; format: CreateImageRequest['format'] }>;

function originOf({ url, checksum, format, instance }: CreateImageRequest): Origin {
  if (instance !== undefined) {
    const [extra] = Object.entries({ url, checksum, format }).find(([, value]) => value !== undefined) ?? [];
    if (extra !== undefined) throw invalid(extra, 'does not go with `instance`');
    return { instance };
  }
  if (url === undefined) throw invalid('url', 'this or `instance` is needed. To upload a file, PUT it');
  if (checksum === undefined) throw invalid('checksum', 'is needed with `url`');
  return { url, checksum, format };
}

async function fetchImage(lease: Lease, doing: Doing): Promise<ImageContent> {
  const { job, signal } = doing;
  const response = await download(job.secrets.url ?? '', signal);
  const announcedBytes = Number(response.headers['content-length'] ?? 0);
  const chunks = counted(chunksOf(response, 'url'), doing, 'fetching an image', announcedBytes || null);
  const expected = {
    checksum: job.work.image?.checksum,
    format: IMAGE_FORMATS.find((each) => each === job.work.image?.format),
  };
  const arrival = { chunks, field: 'url', maxBytes: MAX_IMAGE_BYTES, announcedBytes };
  return storeImage(lease, { ...arrival, ...expected, mayBePacked: true, signal }).finally(() => response.destroy());
}

type Store = (content: ImageContent, needs?: Partial<BootNeeds>) => Promise<Image>;

/** Makes an image whose bytes the gateway has to get. That is slow, so what would be refused or repeated is seen first. */
@Injectable()
export class ImageMaker {
  constructor(
    private readonly blobs: Blobs,
    private readonly captures: Captures,
    private readonly commands: Commands,
    private readonly jobs: GatewayJobs,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {
    for (const kind of ['fetch', 'image'] as const) jobs.resumeWith(kind, (doing) => this.perform(doing, null));
  }

  async make(input: Input<typeof routes.createImage>): Promise<Image> {
    const { name, description, firmware } = input.body;
    const { role } = input.request.caller;
    const origin = originOf(input.body);
    if ('url' in origin && role !== 'admin')
      throw new ApiProblem(
        'forbidden',
        'url: only an admin may have the gateway fetch one. Upload the file instead',
        'url',
      );
    const project = this.reader.project(input.query);
    // The command is known only once the bytes are there, so the request stands in for it.
    const retry = retryOf(input, { project, name, description, firmware, origin });
    const [namesake] = this.reader.cluster.images.named(name, project);
    const earlier = retry && (await this.earlierAnswer(retry));
    if (earlier) {
      input.reply.header(HEADERS.position, earlier.position);
      return earlier.image;
    }
    if (namesake) throw new ApiProblem('name-taken', `name: there is already an image "${namesake.name}"`, 'name');

    orThrow(new QuotaBudget(this.reader.cluster, project).takeDisk(1) ?? {});
    const source = 'url' in origin ? origin : { from: await this.capturable(input, { project, ...origin }) };
    const { url, ...image } = { url: undefined, ...source, description, firmware };
    const kind = url === undefined ? 'image' : 'fetch';
    const job = { project, kind, subject: { kind: 'image', name }, url, image } as const;
    return this.jobs.run(input, job, (doing) => this.perform(doing, input, retry));
  }

  /** Gives its id. */
  private async capturable(exchange: Exchange, ref: InstanceRef): Promise<string> {
    const cluster = await this.reader.latest();
    tryOut(cluster, exchange, { type: 'CaptureDisks', ...ref, rootOnly: true });
    return orThrow(findInstance(cluster, ref)).id;
  }

  /** A job that has lost its gateway has no `exchange`. */
  private perform(doing: Doing, exchange: Exchange | null, retry?: Retry): Promise<Image> {
    const { id, project, subject, work, user: actor } = doing.job;
    const { from, description, firmware } = work.image ?? {};
    const store: Store = async (content, needs) => {
      const image = { project, name: subject.name, content, description, firmware, ...needs };
      const command = { type: 'StoreImage', ...image, replace: false, endsJob: id } as const;
      return (await this.commands.submit('image', exchange, { command, actor, retry })).entity;
    };
    if (from === undefined) return this.blobs.withLease('url', async (lease) => store(await fetchImage(lease, doing)));
    doing.progress = { ...doing.progress, doing: 'waiting for its capture' };
    return this.captures.forJob(doing, from, ({ instance, disks: [root], variables }) =>
      store(root.content, {
        firmware: firmware ?? instance.spec.firmware,
        variablesDigest: variables?.content.digest,
        machine: machineNeedsOf(instance.spec),
        nicOnRootBus: hasNicOnRootBus(instance),
      }),
    );
  }

  private async earlierAnswer({ key, hash }: Retry): Promise<Readonly<{ image: Image; position: number }> | undefined> {
    const receipt = (await new EventReader(this.platform.database).receipts([key], this.platform.now())).at(-1);
    if (!receipt) return undefined;
    if (receipt.hash !== hash) {
      throw new ApiProblem('conflict', 'Idempotency-Key: it was already used with another request', 'Idempotency-Key');
    }
    const { subjects, position } = receipt;
    if (this.reader.cluster.position < position) await this.platform.replica.catchUp();
    const [image] = await this.reader.entitiesAt('image', subjects.map(idOf), position);
    return image && { image, position };
  }
}
