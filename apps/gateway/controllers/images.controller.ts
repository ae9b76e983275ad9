import { Controller, StreamableFile } from '@nestjs/common';
import { type ImageList, type ImageView, routes } from '#libs/contract';
import { isName, theOne } from '#libs/domain';
import { Blobs } from '../blobs';
import { Changes } from '../changes';
import { ApiProblem, orThrow } from '../http/problems';
import { In, type Input, Serve } from '../http/serve';
import { pageOf } from '../paging';
import { inspectQcow2 } from '../qcow2';
import { Reads } from '../reads';
import { imageView } from '../views/plain';

@Controller()
export class ImagesController {
  constructor(
    private readonly blobs: Blobs,
    private readonly changes: Changes,
    private readonly reads: Reads,
  ) {}

  @Serve(routes.listImages)
  list(@In() { query }: Input<typeof routes.listImages>): ImageList {
    const project = this.reads.project(query);
    return pageOf(this.reads.cluster.images.values(), query, imageView, (image) => image.project === project);
  }

  @Serve(routes.getImage)
  show(@In() { ref, query }: Input<typeof routes.getImage>): ImageView {
    return imageView(orThrow(theOne(this.reads.cluster.images.matching(ref, this.reads.project(query)), 'image', ref)));
  }

  @Serve(routes.uploadImage)
  async upload(@In() input: Input<typeof routes.uploadImage>): Promise<ImageView> {
    const { ref: name, body } = input;
    const project = this.reads.project(input.query);
    if (!isName(name)) throw new ApiProblem('invalid', 'name: must be 1 to 63 letters, digits, "-" and "."', 'name');
    if (!body) throw new ApiProblem('invalid', 'body: is needed, and must be a qcow2 image', 'body');
    const content = await this.blobs.store(body, inspectQcow2);
    return imageView((await this.changes.send('image', input, { type: 'StoreImage', project, name, content })).entity);
  }

  @Serve(routes.getBlob)
  async download(@In() { ref }: Input<typeof routes.getBlob>): Promise<StreamableFile> {
    const file = await this.blobs.find(ref);
    if (!file) throw new ApiProblem('not-found', `there is no blob "${ref}"`);
    const { size } = await file.stat();
    return new StreamableFile(file.createReadStream(), { length: size });
  }
}
