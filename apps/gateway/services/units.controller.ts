import { Controller } from '@nestjs/common';
import { isTar } from '#libs/charm';
import {
  type HookRecordView,
  isoTime,
  routes,
  unitActionRoute,
  unitActions,
  type UnitList,
  type UnitLog,
  type UnitView,
} from '#libs/contract';
import { isIso, isQcow2 } from '#libs/disk-image';
import {
  type Command,
  findService,
  findUnit,
  type HookRecord,
  MAX_HOOK_OUTPUT_BYTES,
  type UnitRef,
} from '#libs/domain';
import { Blobs } from '../blobs/blobs';
import { pageOf } from '../http/paging';
import { orThrow } from '../http/problems';
import { actionOf, type Exchange, In, type Input, Serve, ServeActions } from '../http/serve';
import { type RefInput, ClusterReader } from '../shared/cluster-reader';
import { Commands } from '../shared/commands';
import { unitView } from './service.view';

@Controller()
export class UnitsController {
  constructor(
    private readonly blobs: Blobs,
    private readonly commands: Commands,
    private readonly reader: ClusterReader,
  ) {}

  @Serve(routes.addUnits)
  add(@In() input: Input<typeof routes.addUnits>): Promise<UnitList> {
    const command = { type: 'AddUnits', ...this.reader.serviceRef(input), ...input.body } as const;
    return this.commands.show('unit', input, command, ({ entities }, { cluster }) => ({
      items: entities.map((unit) => unitView(cluster, unit)),
      next: null,
    }));
  }

  @Serve(routes.listUnits)
  list(@In() input: Input<typeof routes.listUnits>): UnitList {
    const { cluster } = this.reader;
    const { id } = orThrow(findService(cluster, this.reader.serviceRef(input)));
    return pageOf(cluster.units.of(id), input.query, (unit) => unitView(cluster, unit));
  }

  @Serve(routes.getUnit)
  show(@In() input: Input<typeof routes.getUnit>): UnitView {
    const { cluster } = this.reader;
    return unitView(cluster, orThrow(findUnit(cluster, this.refOf(input))));
  }

  @Serve(routes.unitLog)
  async log(@In() input: Input<typeof routes.unitLog>): Promise<UnitLog> {
    const { records } = orThrow(findUnit(this.reader.cluster, this.refOf(input)));
    return { items: await Promise.all(records.map((record) => this.withOutput(record))), next: null };
  }

  @Serve(routes.removeUnit)
  remove(@In() input: Input<typeof routes.removeUnit>): Promise<UnitView> {
    return this.send(input, { type: 'RemoveUnit', ...this.refOf(input), force: input.query.force });
  }

  @ServeActions(unitActions, unitActionRoute)
  act(@In() input: Input<ReturnType<typeof unitActionRoute>>): Promise<UnitView> {
    return this.send(input, { ...actionOf(unitActions, input), ...this.refOf(input) });
  }

  private async withOutput({ hook, remote, at, error, output }: HookRecord): Promise<HookRecordView> {
    const file = output === null ? undefined : await this.blobs.find(output);
    try {
      // The digest is the host's word, and may name any project's image or charm. Those are all qcow2, ISO or tar.
      const bytes = file && (await file.stat()).size <= MAX_HOOK_OUTPUT_BYTES ? await file.readFile() : undefined;
      const isOutput = bytes && !isQcow2(bytes) && !isIso(bytes) && !isTar(bytes);
      return { hook, remote, at: isoTime(at), error, output: isOutput ? bytes.toString() : '' };
    } finally {
      await file?.close();
    }
  }

  private send(exchange: Exchange, command: Command): Promise<UnitView> {
    return this.commands.show('unit', exchange, command, ({ entity }, { cluster }) => unitView(cluster, entity));
  }

  private refOf(input: RefInput & Readonly<{ name: string }>): UnitRef {
    return { ...this.reader.serviceRef(input), unit: input.name };
  }
}
