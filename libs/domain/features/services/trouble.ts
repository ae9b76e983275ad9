import type { Cluster } from '../../cluster';
import type { Service } from '../../entities/service/service';
import { removalTrouble, type Trouble } from './units/trouble';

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
