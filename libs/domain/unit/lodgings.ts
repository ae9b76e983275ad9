// Finds units their instances: a named one, unused ones that were made for units, or new ones.
import type { Cluster } from '../cluster';
import { type Context, isRefused, refuse, type Refused, theOne } from '../decision';
import { without } from '../dictionary';
import { differences, isSame } from '../differences';
import { idOf } from '../entity';
import type { ClusterFact } from '../events';
import { admit, checkSpec, ofTemplate, resolveSpec } from '../instance/create';
import type { Instance } from '../instance/instance';
import { type InstanceSpec, MAX_DISK_MIB, SERVICE_LABEL } from '../instance/spec';
import { DEFAULT_NETWORK } from '../network/network';
import { type Constraints, meeting, parseConstraints, shortfallOf } from '../service/constraints';
import type { ServiceState } from '../service/service';

/** `facts` create those of the `instances` that are new. */
type Found = Readonly<{ instances: readonly string[]; facts: readonly ClusterFact[] }>;

export const isMadeForUnits = ({ spec }: Instance): boolean => Object.hasOwn(spec.labels, SERVICE_LABEL);

/** It may be larger and have more labels. NICs are not compared, since `wanted` has none yet. */
function servesAs(spec: InstanceSpec, wanted: InstanceSpec): boolean {
  const { name, image, nics, cores, memoryMiB, diskMiB, labels, hostLabels, ...exact } = wanted;
  return (
    spec.cores >= cores &&
    spec.memoryMiB >= memoryMiB &&
    (spec.diskMiB ?? 0) >= (diskMiB ?? 0) &&
    !differences(spec.labels, without(labels, SERVICE_LABEL)) &&
    !differences(spec.hostLabels, hostLabels) &&
    !differences<InstanceSpec>(spec, exact)
  );
}

export class Lodgings {
  private readonly constraints: Constraints;

  /** The constraints have been checked. */
  constructor(
    private readonly cluster: Cluster,
    private readonly service: ServiceState,
    constraints: string,
  ) {
    const parsed = parseConstraints(constraints);
    this.constraints = isRefused(parsed) ? {} : parsed;
  }

  named(ref: string, field: string): Found | Refused {
    const { cluster, service } = this;
    const instance = theOne(cluster.instances.matching(ref, service.project), 'instance', ref, field);
    if (isRefused(instance)) return instance;
    const { name } = instance.spec;
    if (instance.goal === 'destroyed') return refuse('wrong-state', `${name} is being destroyed`, field);
    const shortfall = shortfallOf(instance.spec, this.constraints);
    return shortfall === null
      ? { instances: [instance.id], facts: [] }
      : refuse('conflict', `${name} misses the unit's constraints: it ${shortfall}`, field);
  }

  specOfNew(): InstanceSpec | Refused {
    const { cluster, service } = this;
    const base = resolveSpec(cluster, {
      project: service.project,
      request: { ...service.template, name: service.name },
    });
    if (isRefused(base)) return ofTemplate(base);
    const refusal = checkSpec(base, cluster.settings);
    if (refusal) return ofTemplate(refusal);
    const spec = meeting({ ...base, labels: { ...base.labels, [SERVICE_LABEL]: service.name } }, this.constraints);
    const excess =
      (spec.diskMiB ?? 0) > MAX_DISK_MIB
        ? `root-disk is over ${MAX_DISK_MIB} MiB`
        : checkSpec(spec, cluster.settings)?.refusal.detail;
    return excess === undefined ? spec : refuse('invalid', excess, 'constraints');
  }

  /** One for each of the units' numbers. */
  findOrMake(numbers: readonly number[], context: Context): Found | Refused {
    const { cluster, service } = this;
    const spec = this.specOfNew();
    if (isRefused(spec)) return spec;
    const unused = this.unusedLike(spec).slice(0, numbers.length);
    const names = numbers.slice(unused.length).map((number) => this.freeName(`${service.name}-${number}`));
    const request = {
      ...service.template,
      name: service.name,
      count: names.length,
      userData: service.secrets.userData,
    };
    const made = admit(cluster, { project: service.project, request }, spec, { goal: 'running' }, context, names);
    if (!made.ok) return ofTemplate(made);
    return { instances: [...unused.map(({ id }) => id), ...made.subjects.map(idOf)], facts: made.facts };
  }

  private unusedLike(wanted: InstanceSpec): Instance[] {
    const { cluster, service } = this;
    const awaited = new Set(Array.from(cluster.units.values(), ({ nextInstance }) => nextInstance));
    const { nics = [{}] } = service.template;
    const networks = nics.map(({ network = DEFAULT_NETWORK }) => cluster.networks.matching(network)[0]?.name);
    return [...cluster.instances.values()].filter((instance) => {
      const { id, spec, project, goal, state } = instance;
      if (!isMadeForUnits(instance) || project !== service.project || goal !== 'running' || state === 'held')
        return false;
      if (awaited.has(id) || cluster.units.of(id).length > 0) return false;
      return (
        servesAs(spec, wanted) &&
        instance.secrets.userData === service.secrets.userData &&
        isSame(
          networks,
          spec.nics.map(({ network }) => network),
        )
      );
    });
  }

  private freeName(wanted: string): string {
    let name = wanted;
    for (let n = 2; this.cluster.instances.named(name, this.service.project).length > 0; n++) name = `${wanted}-${n}`;
    return name;
  }
}
