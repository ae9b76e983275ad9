import type { Labels } from '#libs/domain';

/** A template's label `build` stands for its software. A bad one never passes a check. */
export const isBadBuild = (spec: Readonly<{ labels?: Labels }> | undefined): boolean =>
  spec?.labels?.build?.startsWith('bad') ?? false;
