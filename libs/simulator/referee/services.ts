// Services: no number is used twice, no setting is public, and what is removed leaves nothing.
import assert from 'node:assert';
import { type ClusterEvent, idOf, isEventOf, SERVICE_LABEL } from '#libs/domain';
import { SECRET } from '../workload/charms';
import type { World } from '../world/world';
import { type Check, instancesOf } from './check';
import { isHeldUp } from './informed-units';

export function servicesLeaveNothing(world: World): Check {
  const { truth } = world.log;
  const numbers = new Set<string>();
  /** For each unit, the instances that it has or is to have. */
  const homes = new Map<string, readonly (string | null | undefined)[]>();
  /** The instances that an operator has taken a unit from, which stay for another. */
  const spared = new Set<string | null | undefined>();

  function note(event: ClusterEvent): void {
    if (truth.charms.size === 0) return;
    assert(!JSON.stringify(event.data).includes(SECRET), `services: ${event.type} has a setting in public`);
    if (!isEventOf('unit', event)) return;
    const id = idOf(event.stream);
    const unit = truth.units.get(id);
    if (event.type === 'unit.added') {
      const number = `${unit?.service ?? ''} ${event.data.name}`;
      assert(!numbers.has(number), `services: the number of ${event.data.name} was used before`);
      numbers.add(number);
    }
    const [instance, next] = homes.get(id) ?? [];
    if (event.type === 'unit.unassigned') spared.add(instance);
    if (event.type === 'unit.unassigning') spared.add(next);
    homes.set(id, [unit?.instance, unit?.nextInstance]);
  }

  return {
    see: (observation) => (observation.kind === 'logged' ? note(observation.event) : undefined),
    whatIsUnsettled() {
      if ([...truth.units.values()].some((unit) => isHeldUp(truth, unit))) return undefined;
      const empty = instancesOf(world).find(
        ({ id, spec }) => SERVICE_LABEL in spec.labels && truth.units.of(id).length === 0 && !spared.has(id),
      );
      const service = [...truth.services.values()].find(({ goal }) => goal !== 'kept');
      const relation = [...truth.relations.values()].find(
        ({ isEnding, ends }) => isEnding || ends.some((end) => !truth.services.get(end.service)),
      );
      const left = empty?.spec.name ?? service?.name ?? relation?.name;
      return left && `"${left}" is left over`;
    },
  };
}
