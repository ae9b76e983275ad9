import { type Cluster, describeReason, type Instance, type InstanceState, isDownUnasked } from '#libs/domain';
import { presentReasonOf } from './reasons';
import type { Rule, RuleContext } from './rule';

const STUCK: readonly InstanceState[] = ['pending', 'held', 'broken', 'paused'];

function standing(instance: Instance, { cluster, signals }: RuleContext): string | null {
  const reason = presentReasonOf(cluster, instance, signals.fenceOf);
  return reason === null ? null : `${instance.state}: ${describeReason(reason)}`;
}

const stuck: Rule<Instance> = (instance, context) =>
  STUCK.includes(instance.state) ? standing(instance, context) : null;

/** Longer than an NFS server keeps a dead host's lock, even if that server has just restarted. */
const LONG_LOCK_WAIT_MS = 240_000;

const lockedOut: Rule<Instance> = ({ state, reasonCode, run }, { signals: { nowMs = 0 } }) =>
  reasonCode === 'waiting-for-disk-lock' && nowMs - (run?.lockedOutSince ?? nowMs) > LONG_LOCK_WAIT_MS
    ? `${state}: its disk has been locked for over ${LONG_LOCK_WAIT_MS / 60_000} minutes. It starts once the process ` +
      'that has the disk open ends. Look for a QEMU, a qemu-img or a backup on each machine that mounts its storage'
    : null;

/** An admin has one entry for the host instead, which counts them. */
const onSilentHost: Rule<Instance> = (instance, context) =>
  instance.run && !context.audience.isAdmin && context.cluster.hosts.named(instance.run.host)[0]?.liveness !== 'up'
    ? `${standing(instance, context) ?? instance.state}. An admin can bring the host back, or fence it`
    : null;

const unreachable: Rule<Instance> = ({ state, run }) =>
  state === 'running' && run?.gateFault !== undefined ? `running: ${run.gateFault}` : null;

/** Many guests have no agent, so only one that has answered before counts. */
const hasFallenSilent = ({ run }: Instance): boolean => !!run?.poll?.error && run.poll.status === 'running';

const unanswering: Rule<Instance> = (instance) =>
  instance.state === 'running' && hasFallenSilent(instance)
    ? `running, but its guest has stopped answering. Look with \`drover instance console ${instance.spec.name}\``
    : null;

function stoppedUnasked(instance: Instance): string | null {
  if (!isDownUnasked(instance)) return null;
  const [start, stop] = ['start', 'stop'].map((verb) => `\`drover instance ${verb} ${instance.spec.name}\``);
  return `stopped: ${instance.reason?.replace(/\.$/, '')}. Run ${start}, or ${stop} to leave it so`;
}

export const INSTANCE_RULES: readonly Rule<Instance>[] = [
  stuck,
  lockedOut,
  onSilentHost,
  unreachable,
  unanswering,
  stoppedUnasked,
];

/** There may be 100,000, and nearly all are as they should be. No rule applies to those that this leaves out. */
export function* instancesToCheck({ instances }: Cluster): Generator<Instance> {
  for (const instance of instances.values())
    if (instance.reason !== null || instance.state === 'pending' || hasFallenSilent(instance)) yield instance;
}
