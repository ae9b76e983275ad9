export const VOLUME_STATES = [
  'available',
  'attached',
  'creating',
  'attaching',
  'detaching',
  'moving',
  'restoring',
  'destroyed',
] as const;
