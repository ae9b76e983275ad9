// After a restore each host says what it really runs. Runs that the log lacks are adopted one by one; the rest is here.
import type { ExtraDisk } from '#libs/instance-fields';
import { idOf, streamOf } from '../../basics/entity';
import { refuse, type Refused } from '../../basics/refusal';
import { isName, listNames } from '../../basics/text';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import { hostFact } from '../../entities/host/host';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import { type Instance, isEnding, type Run } from '../../entities/instance/instance';
import { lastKeptOf, resumePoint, rootStream } from '../../entities/root/root';
import { settledHardware } from '../../values/hardware';
import type { RunReport } from '../../values/run-report';
import { aboutHost } from '../hosts/find';
import { isPausedOnOrders } from '../reports/adopt-run';
import { stepWithRun } from '../runs/with-run';
import { destroyed, queued, stopped } from '../runs/without-run';
import { disksOf } from '../volumes/disks';
import type { Seen } from './begin';

type Reported = Pick<RunReport, 'run' | 'state' | 'reason'>;

/** `runs` is the whole list. */
type RecoverHost = Readonly<{ runs: readonly Reported[] }>;
export type RecallHost = Readonly<{ name: string; seen: Seen }>;
export type EndRecovery = Readonly<{ waive?: boolean }>;

export const recoverHost = aboutHost<RecoverHost>((host, { runs }, cluster) => {
  if (!host.awaited || host.liveness !== 'up') return [];
  const reports = new Map(runs.map((report) => [report.run, report]));
  // A simulated host keeps no records, and takes the log's word for its guests.
  const isSimulated = host.profile?.accelerator === 'simulated';
  const steps = cluster.instances.guestsOn(host.name).flatMap((instance) => {
    const { run } = instance;
    const report = run && reports.get(run.id);
    if (report) return asReported(cluster, instance, run, report) ?? [];
    return run && !isSimulated ? asMissing(instance, run) : [];
  });
  return [...steps, hostFact('host.recovered', host)];
});

/** A pause or an unpause may be among the lost events. An order to end a run is never taken back, and so it stands. */
function asReported(cluster: Cluster, instance: Instance, run: Run, report: Reported): StepFact | null {
  const want = isPausedOnOrders(report) ? 'paused' : 'running';
  const isExecuting = report.state === 'running' || report.state === 'paused';
  if (!isExecuting || run.want === want || isEnding(run)) return null;
  return stepWithRun(cluster, 'instance.adopted', instance, { goal: 'running', run: { ...run, want } });
}

/** It may have been stopped on purpose, or be on a host that has yet to report, so it does not start by itself. */
function asMissing(instance: Instance, run: Run): StepFact {
  if (instance.goal === 'destroyed') return destroyed(instance);
  if (instance.goal === 'running' && instance.home === null && run.runningSince === null) return queued(instance);
  return stopped(instance, { code: 'missing-after-restore', host: run.host });
}

/** Whether one who has come this far has acted on events that the log has since lost. */
export const hasSeenLostEvents = ({ root }: Cluster, { generation, position }: Seen): boolean =>
  root.pastGenerations.length > 0 && resumePoint(root, generation, position) < position;

/** A host that only the lost events had registered. Its roles and labels went with them, so it is cordoned. */
export function recallHost(cluster: Cluster, { name, seen }: RecallHost, { newId }: Context): Decision {
  if (!isName(name) || cluster.hosts.named(name).length > 0 || !hasSeenLostEvents(cluster, seen)) return accept([]);
  const stream = streamOf('host', newId());
  return accept([
    { type: 'host.registered', stream, data: { name, roles: ['*'], cpuPool: null, labels: {}, projects: null } },
    { type: 'host.cordoned', stream, data: { name } },
    { type: 'host.awaited', stream, data: { name } },
  ]);
}

const awaitedHosts = ({ hosts }: Cluster): string[] =>
  [...hosts.values()].flatMap(({ name, awaited }) => (awaited ? name : []));

export function endRecovery(cluster: Cluster, { waive = false }: EndRecovery): Decision {
  const stream = rootStream(cluster.root);
  if (!cluster.root.recovering) return accept([], [stream]);
  const waived = awaitedHosts(cluster);
  if (waived.length > 0 && !waive) return refuse('wrong-state', `${listNames(waived)} have yet to report`);
  const successions = [...cluster.instances.values()].flatMap(
    (instance) => succession(cluster, instance) ?? withoutLostDisks(cluster, instance),
  );
  return accept([...successions, { type: 'cluster.recovered', stream, data: { waived } }], [stream]);
}

function notYet(cause: string): Refused {
  const advice = 'Try again once the hosts have reported; `drover status` names them';
  return refuse('wrong-state', `the log was restored, and ${cause}. ${advice}`);
}

/** In the lost events a member may have left its disks to a successor, which would lose them if it were destroyed now. */
export function checkInheritedDisks({ root, instances }: Cluster, facts: readonly ClusterFact[]): Refused | null {
  if (!root.recovering) return null;
  const doomed = facts.flatMap(({ type, stream }) =>
    type === 'instance.destroying' || type === 'instance.destroyed' ? (instances.get(idOf(stream)) ?? []) : [],
  );
  const name = doomed.find(({ member, spec }) => member?.logicalId && spec.disks.length > 0)?.spec.name;
  return name === undefined ? null : notYet(`a newer member may have the disks of ${name}`);
}

/** Until a host has reported a guest, it may be anywhere and in any state, whatever the log says. */
export function checkReported({ root, hosts, instances }: Cluster, streams: readonly string[]): Refused | null {
  if (!root.recovering) return null;
  const isUnreported = ({ run, serial }: Instance): boolean =>
    run ? hosts.named(run.host).some(({ awaited }) => awaited) : serial <= lastKeptOf(root);
  const name = streams.flatMap((stream) => instances.get(idOf(stream)) ?? []).find(isUnreported)?.spec.name;
  return name === undefined ? null : notYet(`no host has reported ${name} yet`);
}

/** An instance whose disks or name an adopted one has was destroyed in the lost events. Nothing of it is deleted now. */
function succession(cluster: Cluster, old: Instance): ClusterFact[] | null {
  const lastKept = lastKeptOf(cluster.root);
  const successor = cluster.instances
    .named(old.spec.name, old.project)
    .find(({ serial, run }) => serial > lastKept && run);
  if (!successor || old.serial > lastKept) return null;
  const hasItsDisks = old.member !== null && ownDisksOf(cluster, old).length < old.spec.disks.length;
  if (!hasItsDisks && (old.run || cluster.settings.allowDuplicateNames)) return null;
  const { member } = old;
  const enlisted = member ? [sameStateStep('instance.enlisted', successor, { member }, { group: member.group })] : [];
  return [destroyed(old, { remnants: [] }), ...enlisted];
}

function ownDisksOf(cluster: Cluster, instance: Instance): ExtraDisk[] {
  const volumes = disksOf(cluster, instance);
  return instance.spec.disks.filter(({ name }) => volumes.some(({ shortName }) => shortName === name));
}

/** An adopted guest has some of its volumes, which were given to that one in the lost events. */
function withoutLostDisks(cluster: Cluster, instance: Instance): StepFact[] {
  const disks = ownDisksOf(cluster, instance);
  if (disks.length === instance.spec.disks.length) return [];
  return [
    sameStateStep('instance.disks-changed', instance, { hardware: settledHardware(instance) }, { spec: { disks } }),
  ];
}
