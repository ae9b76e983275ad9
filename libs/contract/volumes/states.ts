export const VOLUME_STATES = [
  'available',
  'attached',
  'creating',
  'attaching',
  'detaching',
  'moving',
  'destroyed',
] as const;
