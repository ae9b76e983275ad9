import type { Readable } from 'node:stream';
import { Controller, StreamableFile } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { type BlobView, type ImageList, type ImageView, routes } from '#libs/contract';
import { type Command, findUsableImage, type Image, isBlobFor, isName } from '#libs/domain';
import type { Caller } from '../access/caller';
import { Blobs } from '../blobs/blobs';
import { bodyChunks } from '../http/chunks';
import { pageOf } from '../http/paging';
import { ApiProblem, invalid, orThrow } from '../http/problems';
import { type Exchange, hangUpSignal, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands, tryOut } from '../shared/commands';
import { Captures } from './captures';
import { ImageMaker } from './image-maker';
import { imageView } from './image.view';
import { MAX_IMAGE_BYTES, storeImage, type Upload } from './store-image';

const uploadOf = (input: Exchange & Readonly<{ body: Readable | undefined }>): Upload => ({
  chunks: bodyChunks(input.body),
  announcedBytes: Number(input.request.headers['content-length'] ?? 0),
  signal: hangUpSignal(input),
});

@Controller()
export class ImagesController {
  constructor(
    private readonly blobs: Blobs,
    private readonly captures: Captures,
    private readonly commands: Commands,
    private readonly maker: ImageMaker,
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.listImages)
  list(@In() { query }: Input<typeof routes.listImages>): ImageList {
    const isListed = this.reader.listed(query);
    const matches = (image: Image): boolean => isListed(image) || (image.shared && !!query.shared);
    return pageOf(this.reader.cluster.images.values(), query, imageView, matches);
  }

  @Serve(routes.getImage)
  show(@In() { ref, query }: Input<typeof routes.getImage>): ImageView {
    const project = this.reader.project(query);
    return imageView(orThrow(findUsableImage(this.reader.cluster, { project, image: ref })));
  }

  @Serve(routes.uploadImage)
  upload(@In() input: Input<typeof routes.uploadImage>): Promise<ImageView> {
    const { ref: name, query } = input;
    const project = this.reader.project(query);
    if (!isName(name)) throw invalid('name', 'must be 1 to 63 letters, digits, "-" and "."');
    const expected = { format: query.format, checksum: query.checksum, maxBytes: MAX_IMAGE_BYTES, mayBePacked: true };
    // What it comes to once it is converted is not known yet, so this takes it for the least.
    const least = { digest: '', sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
    tryOut(this.reader.cluster, input, { type: 'StoreImage', project, name, content: least, replace: true });
    return this.blobs.withLease('upload', async (lease) => {
      const content = await storeImage(lease, { ...uploadOf(input), field: 'body', ...expected });
      const replace = query.replace === true || 'if-same';
      return this.send(input, { type: 'StoreImage', project, name, content, firmware: query.firmware, replace });
    });
  }

  @Serve(routes.createImage)
  async create(@In() input: Input<typeof routes.createImage>): Promise<ImageView> {
    return imageView(await this.maker.make(input));
  }

  @Serve(routes.copyImage)
  copy(@In() input: Input<typeof routes.copyImage>): Promise<ImageView> {
    const { ref: image, query, body } = input;
    return this.send(input, { type: 'CopyImage', project: this.reader.project(query), image, name: body.name });
  }

  @Serve(routes.changeImage)
  change(@In() input: Input<typeof routes.changeImage>): Promise<ImageView> {
    const { ref: image, query, body } = input;
    return this.send(input, { type: 'ChangeImage', project: this.reader.project(query), image, ...body });
  }

  @Serve(routes.deleteImage)
  delete(@In() input: Input<typeof routes.deleteImage>): Promise<ImageView> {
    return this.send(input, { type: 'DeleteImage', project: this.reader.project(input.query), image: input.ref });
  }

  @Serve(routes.uploadBlob)
  async uploadBlob(@In() input: Input<typeof routes.uploadBlob>): Promise<BlobView> {
    const { digest, sizeBytes, virtualMiB } = await this.captures.receive(input.request.caller.name, uploadOf(input));
    return { digest, sizeBytes, virtualMiB };
  }

  @Serve(routes.getBlob)
  async download(@In() { ref, request }: Input<typeof routes.getBlob>): Promise<StreamableFile> {
    const file = (await this.mayFetch(request.caller, ref)) && (await this.blobs.find(ref));
    if (!file) throw new ApiProblem('not-found', `there is no blob "${ref}"`);
    const { size } = await file.stat();
    return new StreamableFile(file.createReadStream(), { length: size });
  }

  /** A host hears of a guest from a monitor, which may be ahead of this gateway. */
  private async mayFetch({ role, name }: Caller, digest: string): Promise<boolean> {
    const { replica } = this.platform;
    if (role === 'admin' || isBlobFor(replica.cluster, name, digest)) return true;
    await replica.catchUp();
    return isBlobFor(replica.cluster, name, digest);
  }

  private async send(exchange: Exchange, command: Command): Promise<ImageView> {
    return imageView((await this.commands.send('image', exchange, command)).entity);
  }
}
