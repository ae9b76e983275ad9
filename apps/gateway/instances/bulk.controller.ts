import { Controller } from '@nestjs/common';
import { type InstanceList, routes } from '#libs/contract';
import { In, type Input, Serve } from '../http/serve';
import { ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';

type BulkInput = Input<typeof routes.stopMany>;

@Controller()
export class BulkController {
  constructor(
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.startMany)
  start(@In() input: BulkInput): Promise<InstanceList> {
    return this.send('StartInstances', input);
  }

  @Serve(routes.stopMany)
  stop(@In() input: BulkInput): Promise<InstanceList> {
    return this.send('StopInstances', input);
  }

  @Serve(routes.destroyMany)
  destroy(@In() input: Input<typeof routes.destroyMany>): Promise<InstanceList> {
    return this.send('DestroyInstances', input, input.query.purge ? { purge: true } : {});
  }

  private async send(
    type: `${'Start' | 'Stop' | 'Destroy'}Instances`,
    input: BulkInput,
    options = {},
  ): Promise<InstanceList> {
    const command = Object.assign({ type, project: this.reader.project(input.query) }, input.body, options);
    const answer = await this.commands.send('instance', input, command);
    return { items: await this.commands.showInstances(input, answer), next: null };
  }
}
