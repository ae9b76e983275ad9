// Finds units their instances: a named one, or new ones. An instance keeps the data of a unit that has left it, so no other
// unit is put there unless an operator names it.
import { idOf } from '../../../basics/entity';
import { isRefused, refuse, type Refused, theOne } from '../../../basics/refusal';
import type { Cluster, ClusterFact, Context } from '../../../cluster';
import type { Instance } from '../../../entities/instance/instance';
import type { ServiceState } from '../../../entities/service/service';
import type { UnitState } from '../../../entities/unit/unit';
import { type Constraints, parseConstraints, shortfallOf, withConstraints } from '../../../values/constraints';
import { type InstanceSpec, MAX_DISK_MIB, SERVICE_LABEL } from '../../../values/instance-spec';
import { removedPin } from '../../hosts/rehome';
import { admit, checkSpec, ofTemplate, resolveSpec } from '../../instances/create';

/** `facts` create those of the `instances` that are new. */
type Found = Readonly<{ instances: readonly string[]; facts: readonly ClusterFact[] }>;

export const isMadeForUnits = ({ spec }: Instance): boolean => Object.hasOwn(spec.labels, SERVICE_LABEL);

export class UnitPlacement {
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
    const request = { ...service.template, name: service.name, userData: service.secrets.userData };
    const base = resolveSpec(cluster, { project: service.project, request });
    if (isRefused(base)) return ofTemplate(base);
    const refusal = checkSpec(cluster, base);
    if (refusal) return ofTemplate(refusal);
    const deployedAt = cluster.services.get(service.id)?.serial ?? cluster.position;
    const host = removedPin(cluster, base.host, deployedAt) ?? base.host;
    const labels = { ...base.labels, [SERVICE_LABEL]: service.name };
    const spec = withConstraints({ ...base, host, labels }, this.constraints);
    if ((spec.diskMiB ?? 0) > MAX_DISK_MIB)
      return refuse('invalid', `root-disk is over ${MAX_DISK_MIB} MiB`, 'constraints');
    const excess = checkSpec(cluster, spec)?.refusal;
    return excess
      ? { ok: false, refusal: { ...excess, ...refuse('invalid', excess.detail, 'constraints').refusal } }
      : spec;
  }

  /** One for each of the units' numbers. */
  make(numbers: readonly number[], context: Context): Found | Refused {
    const { cluster, service } = this;
    const spec = this.specOfNew();
    if (isRefused(spec)) return spec;
    const names = numbers.map((number) => this.freeName(`${service.name}-${number}`));
    const { template, name, secrets } = service;
    const request = { ...template, name, count: names.length, userData: secrets.userData };
    const made = admit(cluster, { project: service.project, request }, spec, { goal: 'running' }, context, names);
    if (!made.ok) return ofTemplate(made);
    return { instances: made.subjects.map(idOf), facts: made.facts };
  }

  /** The instance that was made for units and that this one last left, if no other has been there. Else a new one. */
  formerOrNew(unit: UnitState, context: Context): Found | Refused {
    const { instances, units } = this.cluster;
    const former = instances.get(unit.formerInstances.at(-1) ?? '');
    const isOfUse =
      former?.goal === 'running' &&
      former.state !== 'held' &&
      isMadeForUnits(former) &&
      shortfallOf(former.spec, this.constraints) === null;
    const isShared = (other: UnitState): boolean =>
      [other.instance, other.nextInstance, ...other.formerInstances].includes(former?.id ?? '');
    return isOfUse && [...units.values()].every((other) => other.id === unit.id || !isShared(other))
      ? { instances: [former.id], facts: [] }
      : this.make([unit.number], context);
  }

  private freeName(wanted: string): string {
    let name = wanted;
    for (let n = 2; this.cluster.instances.named(name, this.service.project).length > 0; n++) name = `${wanted}-${n}`;
    return name;
  }
}
