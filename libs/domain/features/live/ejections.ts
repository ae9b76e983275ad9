// A disc that the guest has ejected is no longer wanted, or else its next boot, or its next host, would put it back.
import type { Cdroms } from '#libs/instance-fields';
import { differences } from '../../basics/differences';
import { appliedBeside, appliedSpecOf } from '../../entities/instance/applied';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { type Ejection, isSameDisc } from '../../values/discs';

const withoutEjected = (cdroms: Cdroms, ejected: readonly Ejection[]): Cdroms =>
  cdroms.map((held, index) => (ejected.some((each) => each.drive === index && isSameDisc(each, held)) ? null : held));

export function noteEjections(instance: Instance, ejected: readonly Ejection[] | undefined): StepFact | null {
  if (!ejected) return null;
  const had = appliedSpecOf(instance);
  const spec = differences(instance.spec, { cdroms: withoutEjected(instance.spec.cdroms, ejected) });
  // A migration's target was built with the disc. It stays on record there, so that a step takes it out afterwards.
  const has = instance.migration ? null : differences(had, { cdroms: withoutEjected(had.cdroms, ejected) });
  if (!spec && !has) return null;
  const applied = appliedBeside({ ...instance.spec, ...spec }, { ...had, ...has });
  return sameStateStep('instance.changed', instance, { applied }, { spec: spec ?? {}, ejected: true });
}
