// What a host can put in a guest only if a package is installed. It is looked for anew at each survey, so an install
// needs no restart of the agent.
import { findProgram, hasSecureBoot, hasUefi } from '#libs/runtime';

const IS_INSTALLED: Readonly<Record<string, () => boolean>> = {
  uefi: hasUefi,
  'secure-boot': hasSecureBoot,
  tpm: () => findProgram('swtpm') !== undefined,
};

export const firmwareFeatures = (): string[] =>
  Object.entries(IS_INSTALLED).flatMap(([feature, isInstalled]) => (isInstalled() ? feature : []));
