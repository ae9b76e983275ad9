export const USAGE_FORMATS = ['json', 'csv', 'focus'] as const;
export type UsageFormat = (typeof USAGE_FORMATS)[number];

export const MAX_USAGE_STEPS = 400;
export const MAX_SERIES_ITEMS = 500;
