import type { HostState } from '#libs/placement';
import { type Host, type HostProfile, PROTOCOL } from '../../entities/host/host';
import type { Root } from '../../entities/root/root';

/** A mismatch is worked out rather than stored, so it clears by itself and overwrites nothing. */
export const hostState = ({ liveness, profile }: Host, root: Root): HostState =>
  liveness === 'up' && profile && !isCompatible(profile, root) ? 'version-mismatch' : liveness;

function isCompatible({ protocol, version }: HostProfile, { release, settings }: Root): boolean {
  if (protocol !== PROTOCOL) return false;
  if (version === release || settings.allowMismatchedVersions) return true;
  const [hostMajor, hostMinor = NaN] = version.split('.').map((part) => parseInt(part, 10));
  const [major, minor = NaN] = release.split('.').map((part) => parseInt(part, 10));
  return hostMajor === major && (hostMinor === minor || hostMinor === minor - 1);
}
