// What a host's report of one run means for its instance. Each observer gives a step only for what the log does not
// say yet, so a report that is doubled, or merely repeats, changes nothing.
import { isSame } from '../../basics/differences';
import { worded } from '../../basics/reason';
import { sameStateStep, type StepFact, withDetails } from '../../entities/instance/events';
import { type Instance, openDrainOf, type Run } from '../../entities/instance/instance';
import type { Transition } from '../../entities/instance/steps';
import { endsRun } from '../../values/run-report';
import { noteEjections } from '../live/ejections';
import { beginStep, endStep } from '../live/steps';
import { abortMigration } from '../runs/end-migration';
import { recovered, stepWithRun } from '../runs/with-run';
import { withoutLeftovers } from '../runs/without-run';
import { type Observation, observeSending, observeTarget } from './observe-migration';
import { bootedOn, ended, reasonForCrash } from './run-ended';

type Observer = (instance: Instance, observation: Observation) => StepFact | null;
type RunObserver = (instance: Instance, run: Run, observation: Observation) => StepFact | null;

const ofEnd =
  (observe: RunObserver): Observer =>
  (instance, observation) =>
    instance.run?.id === observation.report.run && endsRun(observation.report)
      ? observe(instance, instance.run, observation)
      : null;

/** Of a run that is ordered gone, only the end matters. */
const ofLife =
  (observe: RunObserver): Observer =>
  (instance, observation) => {
    const { run } = instance;
    return run?.id === observation.report.run && run.want !== 'gone' && !endsRun(observation.report)
      ? observe(instance, run, observation)
      : null;
  };

const hasStarted = (run: Run): boolean => run.runningSince !== null && !run.arriving;

const start: RunObserver = (instance, run, { cluster, report, now }) => {
  if (hasStarted(run)) return null;
  const reportedAfter = run.reportedAfter ?? cluster.position;
  if (report.state === 'starting') {
    const lockedOutSince = report.awaitsLock && !run.arriving ? (run.lockedOutSince ?? now) : undefined;
    if (run.reportedAfter !== null && lockedOutSince === run.lockedOutSince) return null;
    return stepWithRun(
      cluster,
      'instance.launching',
      instance,
      { run: { ...run, reportedAfter, lockedOutSince } },
      true,
    );
  }
  const { addresses = run.addresses, forwards = run.forwards } = report;
  const runningSince = run.runningSince ?? now;
  const running = {
    ...run,
    reportedAfter,
    runningSince,
    arriving: undefined,
    lockedOutSince: undefined,
    addresses,
    forwards,
  };
  return stepWithRun(cluster, 'instance.running', instance, { ...bootedOn(run.host), run: running }, true);
};

/** Once a pause is ordered, that is why it is paused, whatever else may have stopped it. */
const pause: RunObserver = (instance, run, { cluster, report }) => {
  const paused =
    report.state === 'paused' ? { reason: run.want === 'paused' ? null : (report.reason ?? null) } : undefined;
  if (!hasStarted(run) || report.state === 'starting' || isSame(paused, run.paused)) return null;
  const type = paused ? 'instance.paused' : 'instance.unpaused';
  return stepWithRun(cluster, type, instance, { run: { ...run, paused } }, true);
};

const failedSave: RunObserver = (instance, run, { cluster, report: { transfer } }) => {
  if (run.want !== 'suspended' || transfer?.state !== 'failed' || transfer.attempt !== run.saveAttempt) return null;
  const error = transfer.reason ?? 'its host gave no reason';
  return recovered(cluster, instance, run, { code: 'suspend-failed', error }, true);
};

const addressing: RunObserver = (instance, run, { report }) => {
  const { addresses = run.addresses, forwards = run.forwards } = report;
  if (!hasStarted(run) || (isSameSet(addresses, run.addresses) && isSame(forwards, run.forwards))) return null;
  return sameStateStep('instance.addressed', instance, { run: { ...run, addresses, forwards } }, { addresses });
};

const exposure: RunObserver = (instance, run, { cluster, report: { state, reason } }) => {
  if (state !== 'running' || !hasStarted(run) || reason === run.gateFault) return null;
  const fact = stepWithRun(cluster, 'instance.addressed', instance, { run: { ...run, gateFault: reason } }, true);
  return withDetails(fact, { addresses: run.addresses });
};

/** Its host reset it while the control plane was away, or it saw to that itself. */
const rebooting: RunObserver = (instance, run, { cluster, report: { reboots } }) => {
  if (!reboots || !hasStarted(run) || reboots.count <= (run.reboots ?? 0)) return null;
  const setback = worded(reasonForCrash(reboots.crash, run.host));
  const rebooted = { ...run, reboots: reboots.count, setback };
  const details = { error: setback.words, times: reboots.count - (run.reboots ?? 0) };
  return withDetails(stepWithRun(cluster, 'instance.rebooted', instance, { run: rebooted }, true), details);
};

const polling: RunObserver = (instance, run, { report: { poll } }) =>
  poll && hasStarted(run) && (poll.status !== run.poll?.status || poll.error !== run.poll.error)
    ? sameStateStep('instance.polled', instance, { run: { ...run, poll } })
    : null;

const checking: RunObserver = (instance, run, { report: { health } }) => {
  if (!health || !hasStarted(run) || run.want !== 'running' || isSame(health, run.health)) return null;
  const details = { health: health.state, error: health.reason ?? undefined };
  return sameStateStep('instance.checked', instance, { run: { ...run, health } }, details);
};

const draining: RunObserver = (instance, run, { report: { drained } }) => {
  const drain = openDrainOf(run);
  if (!drain || drain.attempt !== drained?.attempt) return null;
  const { error } = drained;
  return error === null
    ? sameStateStep('instance.drained', instance, { run: { ...run, draining: { ...drain, done: true } } })
    : sameStateStep('instance.drain-failed', instance, { run: { ...run, draining: { ...drain, error } } }, { error });
};

const filling: RunObserver = (instance, _run, { cluster, report: { filled } }) => {
  const behind = filled ? cluster.volumes.of(instance.id).filter((volume) => volume.behind) : [];
  const isWhole = behind.length > 0 && behind.every(({ disk }) => filled?.includes(disk));
  return isWhole ? sameStateStep('instance.restored', instance) : null;
};

/** Its guest waits for this. A client stays on record, since it may have writes on their way. */
const connecting: Observer = (instance, { report: { run: id, clients = [] } }) => {
  const { run, migration } = instance;
  const own = [run, migration?.target].find((each) => each?.id === id);
  const added = own && own.want !== 'gone' ? clients.filter((client) => !own.clients?.includes(client)) : [];
  if (!own || added.length === 0) return null;
  const connected = { ...own, clients: [...(own.clients ?? []), ...added].slice(-MAX_CLIENTS) };
  const status = own === run || !migration ? { run: connected } : { migration: { ...migration, target: connected } };
  return sameStateStep('instance.connected', instance, status);
};

const MAX_CLIENTS = 64;

const isSameSet = (a: readonly string[], b: readonly string[]): boolean =>
  a === b || isSame(a.toSorted(), b.toSorted());

const OBSERVERS: readonly Observer[] = [
  connecting,
  ofEnd((instance, _run, { cluster }) => abortMigration(cluster, 'the guest ended')(instance)),
  ofEnd((instance, run, { cluster, report, now }) => ended(cluster, instance, run, report, now)),
  ...[start, pause, failedSave, addressing, exposure, polling, checking, draining, filling, observeSending].map(ofLife),
  ofLife((instance, run, { report }) => endStep(instance, run, report.changed)),
  ofLife((instance, _run, { report }) => noteEjections(instance, report.ejected)),
  ofLife((instance, _run, { cluster, profile }) => beginStep(cluster, instance, profile)),
  ofLife(rebooting),
  observeTarget,
  (instance, { report }) => (endsRun(report) ? withoutLeftovers(instance, ({ id }) => id === report.run) : null),
];

export const isNews = (instance: Instance, observation: Observation): boolean =>
  OBSERVERS.some((observer) => observer(instance, observation) !== null);

export const observe = (observation: Observation): Transition[] =>
  OBSERVERS.map((observer) => (instance) => observer(instance, observation));
