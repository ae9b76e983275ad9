// Whether this gateway can dial each host, as it must for consoles, screens and transfers.
import type { FastifyRequest } from 'fastify';
import type { DiagnosisView } from '#libs/contract';
import { type HostStreams, HostUnreachable } from '../shared/host-streams';

const AT_ONCE = 64;

/** Where a firewall drops packets each try is slow, and a few hosts say enough. */
const BUDGET_MS = 8000;

/** A host that is silent or too old has a finding of its own. */
export async function findUnreachable(
  streams: HostStreams,
  hosts: readonly string[],
  request: FastifyRequest,
): Promise<Pick<DiagnosisView, 'unreachableHosts' | 'reachFault'>> {
  const faults = new Map<string, string>();
  const [queue, deadline] = [hosts.values(), performance.now() + BUDGET_MS];
  const tryEach = async (): Promise<void> => {
    for (const host of queue) {
      if (performance.now() > deadline) return;
      await streams.open(host, { purpose: 'echo' }, request).then(
        (stream) => stream.destroy(),
        (error: unknown) => error instanceof HostUnreachable && faults.set(host, error.message),
      );
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, tryEach));
  const unreachableHosts = [...faults.keys()].sort();
  return { unreachableHosts, reachFault: faults.get(unreachableHosts[0] ?? '') ?? null };
}
