import type { Cdroms } from '#libs/instance-fields';
import type { RunSpec } from '../../protocol';
import { blobOf } from './disk-orders';

/** Nothing, for a guest with no drive. */
export function mediaOf(cdroms: Cdroms): RunSpec['cdroms'] {
  if (cdroms.length === 0) return undefined;
  return cdroms.map((medium) => {
    const blob = blobOf(medium?.digest ?? null);
    return blob && { ...blob, format: 'iso', insertion: medium?.insertion };
  });
}
