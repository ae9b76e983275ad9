// A host reports a live run that the log does not put there. If the log has heard of the run, or its instance has
// another or was destroyed, it is a stray: the refusal tells the monitor to have it removed. Anything else is unknown,
// and drover never destroys what it does not know.
import type { Cluster } from '../cluster';
import { refuse } from '../decision';
import { aboutHost, type HostRef } from '../host/find';
import { bootedOn } from '../instance/ending';
import { created, type Subject, UNPLACED } from '../instance/events';
import { hostedStep, newRun } from '../instance/hosted';
import { withHost } from '../instance/instance';
import type { RunReport } from '../instance/report';
import { type InstanceSpec, withDefaults } from '../instance/spec';
import { ADMIN_USER, DEFAULT_PROJECT } from '../tenancy/tenancy';
import { isName } from '../text';

/** What the host knows of the guest. */
export type GuestSummary = Partial<
  Pick<
    InstanceSpec,
    'name' | 'cores' | 'memoryMiB' | 'driver' | 'imageDigest' | 'storage' | 'firmware' | 'disks' | 'nics'
  > &
    Readonly<{ volume: string }>
>;

export type AdoptRun = HostRef & Readonly<{ instance: string; report: RunReport; guest: GuestSummary }>;

export const adoptRun = aboutHost<AdoptRun>((host, command, cluster, { now, pastRuns }) => {
  const { instance: id, report } = command;
  const known = cluster.instances.get(id);
  const { instances, visitors } = cluster.instances.on(host.name);
  if (host.liveness !== 'up' || instances.has(report.run) || visitors.has(report.run)) return [];
  const history = pastRuns.get(id);
  if (known ? known.run !== null || known.goal === 'destroyed' || history?.has(report.run) : history) {
    return refuse('conflict', `the run ${report.run} on ${host.name} is a stray`);
  }
  const instance = known ?? describe(cluster, command, host.profile?.drivers[0]);
  const { addresses = [], forwards = [] } = report;
  const runningSince = report.state === 'starting' ? null : now;
  const run = {
    ...newRun(report.run, host.name, false),
    reportedAfter: cluster.position,
    runningSince,
    addresses,
    forwards,
  };
  const volume = command.guest.volume ?? instance.volume;
  const visited = withHost(instance.visited, host.name);
  const changes = { ...bootedOn(instance, host.name), goal: 'running', run, visited, volume } as const;
  const adopted = hostedStep(cluster, 'instance.adopted', instance, changes);
  return known ? [adopted] : [created(instance, {}), adopted];
});

function describe(cluster: Cluster, { instance: id, guest, report }: AdoptRun, driver: string | undefined): Subject {
  const isFree = (name: string): boolean => isName(name) && cluster.instances.named(name, DEFAULT_PROJECT).length === 0;
  const name = [guest.name ?? '', `adopted-${id}`].find(isFree) ?? `adopted-${cluster.position + 1}`;
  const { imageDigest = null } = guest;
  const image = [...cluster.images.values()].find(({ digest }) => digest === imageDigest)?.name ?? null;
  // With no image there would be nothing to start it from again.
  const request = { driver, ...guest, name, forwards: report.forwards, autostart: imageDigest !== null };
  const spec = { ...withDefaults(request), image, imageDigest, nics: guest.nics ?? [] };
  return { id, project: DEFAULT_PROJECT, user: ADMIN_USER, spec, ...UNPLACED };
}
