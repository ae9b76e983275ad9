import type { DesiredState, Orders, RunOrder, RunSpec } from '../protocol';

/** A run's own order, with what it shares with others filled in. A guest may use any of its NICs, so their lists add up. */
export function desiredStateOf(
  { run, instance, spec, care, drain, hook, gate, ...own }: RunOrder,
  { insiders = [], networks }: Orders,
  known: RunSpec | undefined,
): DesiredState {
  const nics = (known ?? spec)?.nics;
  const allowHost = networks?.flatMap((each) => (nics?.some((nic) => nic.network === each.name) ? each.allowHost : []));
  const desired = allowHost?.length ? { ...own, allowHost } : own;
  if (!gate) return desired;
  const trustedAddresses = insiders.find(({ project }) => project === gate.project)?.addresses ?? [];
  return { ...desired, exposure: { ports: gate.ports, trustedAddresses } };
}
