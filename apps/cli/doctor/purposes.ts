/** What a machine is for, which decides what it needs. */
export const PURPOSES = ['up', 'agent', 'serve', 'client'] as const;
export type Purpose = (typeof PURPOSES)[number];
