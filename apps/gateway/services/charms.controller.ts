import { Controller } from '@nestjs/common';
import { MAX_ARCHIVE_BYTES, readCharm, TooLarge } from '#libs/charm';
import { type CharmList, type CharmView, routes } from '#libs/contract';
import { type Command, findCharm } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { Blobs, noSpace } from '../blobs/blobs';
import { wholeBody } from '../http/chunks';
import { pageOf } from '../http/paging';
import { ApiProblem, orThrow } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { charmView } from './service.view';

function asBodyProblem(error: unknown): never {
  if (!(error instanceof Failure)) throw error;
  throw new ApiProblem(error instanceof TooLarge ? 'too-large' : 'invalid', error.message.toWellFormed(), 'body');
}

@Controller()
export class CharmsController {
  constructor(
    private readonly blobs: Blobs,
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.uploadCharm)
  async upload(@In() input: Input<typeof routes.uploadCharm>): Promise<CharmView> {
    const project = this.reader.project(input.query);
    const upload = wholeBody(input.body, MAX_ARCHIVE_BYTES, () => new TooLarge());
    const { content, revision, tar } = await upload.then(readCharm).catch(asBodyProblem);
    return this.blobs.withLease('upload', async (lease) => {
      if (tar.length > (await lease.roomBytes())) throw noSpace();
      await lease.keepBytes(tar, content.digest);
      return this.send(input, { type: 'StoreCharm', project, content, revision });
    });
  }

  @Serve(routes.listCharms)
  list(@In() { query }: Input<typeof routes.listCharms>): CharmList {
    return pageOf(this.reader.cluster.charms.values(), query, charmView, this.reader.listed(query));
  }

  @Serve(routes.getCharm)
  show(@In() { ref, query }: Input<typeof routes.getCharm>): CharmView {
    return charmView(orThrow(findCharm(this.reader.cluster, { project: this.reader.project(query), charm: ref })));
  }

  @Serve(routes.deleteCharm)
  delete(@In() input: Input<typeof routes.deleteCharm>): Promise<CharmView> {
    return this.send(input, { type: 'DeleteCharm', project: this.reader.project(input.query), charm: input.ref });
  }

  private async send(exchange: Exchange, command: Command): Promise<CharmView> {
    return charmView((await this.commands.send('charm', exchange, command)).entity);
  }
}
