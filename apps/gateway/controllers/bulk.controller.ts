import { Controller } from '@nestjs/common';
import { type InstanceList, routes } from '#libs/contract';
import { mapInTurns } from '#libs/runtime';
import { Changes } from '../changes';
import { In, type Input, Serve } from '../http/serve';
import { Reads } from '../reads';
import { Views } from '../views/views';

type BulkInput = Input<typeof routes.stopMany>;

@Controller()
export class BulkController {
  constructor(
    private readonly changes: Changes,
    private readonly reads: Reads,
    private readonly views: Views,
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
  destroy(@In() input: BulkInput): Promise<InstanceList> {
    return this.send('DestroyInstances', input);
  }

  private async send(type: `${'Start' | 'Stop' | 'Destroy'}Instances`, input: BulkInput): Promise<InstanceList> {
    const command = Object.assign({ type, project: this.reads.project(input.query) }, input.body);
    const { entities } = await this.changes.send('instance', input, command);
    return { items: await mapInTurns(entities, (instance) => this.views.changedInstance(instance)), next: null };
  }
}
