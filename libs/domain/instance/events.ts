// An instance's event names what happened, sums up the instance as the event leaves it, and stores the fields that it
// changed. So a consumer needs no earlier event, and the fold needs no rule.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, streamOf } from '../entity';
import type { Condition, Instance, InstanceSecrets, InstanceSpec, InstanceStatus } from './instance';

type Summary = Condition &
  Readonly<{
    name: string;
    project: string;
    user: string;
    host: string | null;
    run: string | null;
    cores: number;
    memoryMiB: number;
  }>;

export type StepType = `instance.${
  | 'queued'
  | 'placed'
  | 'launching'
  | 'running'
  | 'addressed'
  | 'stopping'
  | 'overdue'
  | 'stopped'
  | 'failed'
  | 'held'
  | 'orphaned'
  | 'returned'
  | 'adopted'
  | 'destroying'
  | 'destroyed'}`;

export type InstanceFact =
  | Fact<'instance.created', Summary & Readonly<{ spec: InstanceSpec; status: InstanceStatus }>, InstanceSecrets>
  | Fact<'instance.changed', Summary & Readonly<{ spec: Partial<InstanceSpec>; status: Partial<InstanceStatus> }>>
  | Fact<StepType, Summary & Readonly<{ status: Partial<InstanceStatus> }>>;

/** An instance as a decider knows it, which may be before it is in the log. */
export type Subject = Pick<Instance, 'id' | 'project' | 'user' | 'spec' | keyof InstanceStatus>;

export const instanceStream = ({ id }: Pick<Instance, 'id'>): string => streamOf('instance', id);

function summarize({ spec, project, user }: Subject, run: Instance['run'], condition: Condition): Summary {
  const { name, cores, memoryMiB } = spec;
  const { state, reason, meter } = condition;
  return { name, project, user, state, reason, host: run?.host ?? null, run: run?.id ?? null, cores, memoryMiB, meter };
}

export const UNPLACED: InstanceStatus = {
  goal: 'running',
  run: null,
  deadline: null,
  failedOn: [],
  crashes: 0,
  home: null,
  visited: [],
};

export function created(instance: Subject, secrets: InstanceSecrets): InstanceFact {
  const summary = summarize(instance, null, { state: 'pending', reason: null, meter: 'off' });
  const data = Object.assign(summary, { spec: instance.spec, status: UNPLACED });
  const fact = { type: 'instance.created', stream: instanceStream(instance), data } as const;
  return secrets.userData === undefined ? fact : { ...fact, private: secrets };
}

export function changed(instance: Instance, spec: Partial<InstanceSpec>): InstanceFact {
  const summary = summarize({ ...instance, spec: { ...instance.spec, ...spec } }, instance.run, instance);
  return { type: 'instance.changed', stream: instanceStream(instance), data: { ...summary, spec, status: {} } };
}

export function step(
  type: StepType,
  instance: Subject,
  condition: Condition,
  status: Partial<InstanceStatus>,
): InstanceFact {
  const summary = summarize(instance, status.run === undefined ? instance.run : status.run, condition);
  return { type, stream: instanceStream(instance), data: Object.assign(summary, { status }) };
}

const NO_SECRETS: InstanceSecrets = {};

export function evolveInstance(instance: Instance | undefined, event: InstanceFact & Logged): Instance {
  const { state, reason, meter, project, user } = event.data;
  if (event.type === 'instance.created') {
    const { spec, status } = event.data;
    const secrets = event.private ?? NO_SECRETS;
    return { project, user, spec, secrets, state, reason, meter, ...firstStamp(event), ...status };
  }
  assert(instance, `${event.stream}: ${event.type} came before instance.created`);
  const spec = event.type === 'instance.changed' ? { ...instance.spec, ...event.data.spec } : instance.spec;
  return Object.assign({ ...instance, spec, state, reason, meter }, nextStamp(event), event.data.status);
}
