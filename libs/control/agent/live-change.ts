import type { ChangeOrder, RunSpec } from '../protocol';

/** A run's spec once this change is made. */
export const specAfter = (spec: RunSpec, { field, to, hardware }: ChangeOrder): RunSpec => ({
  ...spec,
  [field]: to[field] ?? spec[field],
  hardware: spec.hardware && { ...spec.hardware, ...hardware },
});
