import { Registry } from '../registry';
import type { Instance, InstanceState } from './instance';

/** What the runs on one host hold. */
export type Tenure = Readonly<{
  cores: number;
  memoryMiB: number;
  /** By the id of the run. */
  instances: ReadonlyMap<string, Instance>;
  apartKeys: readonly string[];
}>;

type OpenTenure = { cores: number; memoryMiB: number; instances: Map<string, Instance>; apartKeys: readonly string[] };

const vacant = (): OpenTenure => ({ cores: 0, memoryMiB: 0, instances: new Map(), apartKeys: [] });
const VACANT: Tenure = vacant();

/** One project's keys mean nothing to another. */
export const apartKeyOf = ({ project, spec }: Instance): string | null =>
  spec.apart === null ? null : `${project}/${spec.apart}`;

/** The live instances, with the indexes by host and by state. */
export class Instances extends Registry<Instance> {
  private readonly tenures = new Map<string, OpenTenure>();
  private readonly counts = new Map<InstanceState, number>();

  constructor() {
    super(({ spec, project }) => ({ name: spec.name, project }));
  }

  on(host: string): Tenure {
    return this.tenures.get(host) ?? VACANT;
  }

  count(state: InstanceState): number {
    return this.counts.get(state) ?? 0;
  }

  override put(instance: Instance): void {
    this.release(instance.id);
    super.put(instance);
    this.counts.set(instance.state, this.count(instance.state) + 1);
    if (!instance.run) return;
    const tenure = this.tenures.get(instance.run.host) ?? vacant();
    this.tenures.set(instance.run.host, tenure);
    tenure.cores += instance.spec.cores;
    tenure.memoryMiB += instance.spec.memoryMiB;
    tenure.instances.set(instance.run.id, instance);
    const key = apartKeyOf(instance);
    if (key !== null) tenure.apartKeys = [...tenure.apartKeys, key];
  }

  override delete(id: string): void {
    this.release(id);
    super.delete(id);
  }

  private release(id: string): void {
    const instance = this.get(id);
    if (!instance) return;
    this.counts.set(instance.state, this.count(instance.state) - 1);
    const tenure = instance.run && this.tenures.get(instance.run.host);
    if (!instance.run || !tenure) return;
    tenure.cores -= instance.spec.cores;
    tenure.memoryMiB -= instance.spec.memoryMiB;
    tenure.instances.delete(instance.run.id);
    const key = apartKeyOf(instance);
    if (key !== null) tenure.apartKeys = tenure.apartKeys.toSpliced(tenure.apartKeys.indexOf(key), 1);
    if (tenure.instances.size === 0) this.tenures.delete(instance.run.host);
  }
}
