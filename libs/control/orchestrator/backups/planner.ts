// Runs backup plans when they are due, and the stores' backups of the control plane.
import { type Change, type Cluster, type Command, controlPlaneDueAt, nextRunOf } from '#libs/domain';
import type { Moment, Proposer } from '../../proposer';

const RETRY_MS = 5000;

/** The wall clock may be set meanwhile. */
const LOOK_MS = 60_000;

type Task = Readonly<{ dueAt: number; command: Command }>;

export class BackupPlanner implements Proposer {
  wakeAt = Infinity;
  /** By the id of a plan or a store. */
  private readonly tasks = new Map<string, Task & { notBefore: number }>();

  constructor({ backupPlans, stores }: Cluster) {
    for (const after of backupPlans.values()) this.notice({ kind: 'backup-plan', before: undefined, after });
    for (const after of stores.values()) this.notice({ kind: 'store', before: undefined, after });
  }

  notice({ kind, after }: Change): void {
    if (kind !== 'backup-plan' && kind !== 'store') return;
    const { id, removed } = after;
    const dueAt = kind === 'store' ? controlPlaneDueAt(after) : nextRunOf(after);
    const command: Command = kind === 'store' ? { type: 'StepStore', store: id } : { type: 'StepBackupPlan', plan: id };
    if (removed || dueAt === null) this.tasks.delete(id);
    else this.tasks.set(id, { dueAt, command, notBefore: -Infinity });
  }

  plan({ steadyMs, wallMs }: Moment): Command[] {
    const due: Command[] = [];
    this.wakeAt = this.tasks.size > 0 ? steadyMs + LOOK_MS : Infinity;
    for (const task of this.tasks.values()) {
      if (task.dueAt <= wallMs && task.notBefore <= steadyMs) {
        due.push(task.command);
        task.notBefore = steadyMs + RETRY_MS;
      }
      this.wakeAt = Math.min(this.wakeAt, Math.max(steadyMs + task.dueAt - wallMs, task.notBefore));
    }
    return due;
  }
}
