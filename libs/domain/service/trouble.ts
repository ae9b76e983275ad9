import type { Cluster } from '../cluster';
import { removalTrouble, type Trouble, unitTroubleOf } from '../unit/trouble';
import type { Service } from './service';

/** A trouble, with the service or unit that has it. */
export type NamedTrouble = Trouble & Readonly<{ kind: 'service' | 'unit'; name: string; project: string }>;

/** A relation lasts until the units at its far end have left it too, and a service until its relations have gone. */
export function farEndTroubleOf(cluster: Cluster, service: Service): Trouble | null {
  for (const { id, name, isEnding, ends } of cluster.relations.of(service.id)) {
    const far = isEnding ? ends.find((end) => end.service !== service.id) : undefined;
    if (!far) continue;
    const what = service.goal === 'kept' ? `the removal of the relation "${name}"` : 'its removal';
    const awaited = cluster.units.of(far.service).filter(({ sightings }) => sightings[id]);
    const trouble = removalTrouble(cluster, what, awaited);
    if (trouble) return trouble;
  }
  return null;
}

/** All that needs an operator in a service: its own trouble, then those of its units. */
export function* troublesOf(cluster: Cluster, service: Service): Generator<NamedTrouble, undefined> {
  const { project } = service;
  const own = farEndTroubleOf(cluster, service);
  if (own) yield { kind: 'service', name: service.name, project, ...own };
  for (const unit of cluster.units.of(service.id)) {
    const trouble = unitTroubleOf(cluster, unit);
    if (trouble) yield { kind: 'unit', name: unit.name, project, ...trouble };
  }
}
