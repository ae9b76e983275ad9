import type { Labels, Template } from '#libs/domain';

/** The hint is what makes another build need other members: a label changes in place. */
export const builtFrom = (build: string): Template => ({ labels: { build }, hints: { build } });

/** A template's label `build` stands for its software. A bad one never passes a check. */
export const isBadBuild = (spec: Readonly<{ labels?: Labels }> | undefined): boolean =>
  spec?.labels?.build?.startsWith('bad') ?? false;
