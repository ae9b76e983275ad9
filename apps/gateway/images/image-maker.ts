import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type CreateImageRequest, HEADERS, type routes } from '#libs/contract';
import {
  type BootNeeds,
  type Command,
  idOf,
  type Image,
  IMAGE_FORMATS,
  type ImageContent,
  type Job,
  QuotaBudget,
} from '#libs/domain';
import { EventReader } from '#libs/event-log';
import { Blobs } from '../blobs/blobs';
import type { Lease } from '../blobs/lease';
import { chunksOf } from '../http/chunks';
import { ApiProblem, invalid, orThrow, problemOf } from '../http/problems';
import type { Input } from '../http/serve';
import { counted, type Doing, GatewayJobs } from '../jobs/gateway-jobs';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands, type Retry, retryOf } from '../shared/commands';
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

function storing({ id, project, subject, work: { image } }: Job, content: ImageContent): Command<'StoreImage'> {
  const { description, firmware } = image ?? {};
  return {
    type: 'StoreImage',
    project,
    name: subject.name,
    content,
    description,
    firmware,
    replace: false,
    endsJob: id,
  };
}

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
    jobs.resumeWith('fetch', (doing) =>
      blobs.withLease('url', async (lease) => {
        const reply = await platform.bus.submit({
          command: storing(doing.job, await fetchImage(lease, doing)),
          actor: doing.job.user,
        });
        if (reply.outcome === 'refused') throw problemOf(reply.refusal);
        if (reply.outcome !== 'done') throw new ApiProblem('unavailable', reply.detail);
      }),
    );
  }

  async make(input: Input<typeof routes.createImage>): Promise<Image> {
    const { name, description, firmware } = input.body;
    const { name: actor, role } = input.request.caller;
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
    const store = async (content: ImageContent, needs: Partial<BootNeeds>): Promise<Image> => {
      const command = { type: 'StoreImage', project, name, content, description, ...needs, replace: false } as const;
      return (await this.commands.submit('image', input, { command, actor, retry })).entity;
    };
    if ('url' in origin) {
      const { url, ...expected } = origin;
      const job = {
        project,
        kind: 'fetch',
        subject: { kind: 'image', name },
        url,
        image: { ...expected, description, firmware },
      } as const;
      return this.jobs.run(input, job, (doing) =>
        this.blobs.withLease('url', async (lease) => {
          const command = storing(doing.job, await fetchImage(lease, doing));
          return (await this.commands.submit('image', input, { command, actor, retry })).entity;
        }),
      );
    }
    return this.captures.with(input, { project, ...origin, rootOnly: true }, ({ instance, disks: [root], variables }) =>
      store(root.content, { firmware: firmware ?? instance.spec.firmware, variablesDigest: variables?.content.digest }),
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
