// Folds a log that may be damaged, and reports what is wrong with it. It goes on past a fault, and holds only the live
// entities. What must be unique over all of history it hands on as claims, for a store that can hold them.
import { type Change, Cluster, type ClusterEvent, headOf } from '../../cluster';
import type { AuditCheck, Report } from './finding';
import { INVARIANTS, newRuns } from './invariants';

/** The use of an idempotency key, or the beginning of a run. */
export type Claim = Readonly<{ check: 'keys' | 'runs'; id: string; position: number; at: number }>;

export type Audited = Readonly<{ change: Change | undefined; claims: Claim[] }>;

const isSameCommand = (a: ClusterEvent, b: ClusterEvent): boolean =>
  a.command.type === b.command.type && a.actor === b.actor && a.at === b.at;

export class Auditor {
  readonly cluster = new Cluster();
  private unfinished: ClusterEvent[] = [];

  constructor(private readonly report: Report) {}

  /**
   * Takes the next events, which need not end where a command does unless `mustBeWhole` says so. It gives what it makes
   * of each as it goes, so that a caller can rest within a large command.
   */
  *take(events: readonly ClusterEvent[], mustBeWhole: boolean): Generator<Audited> {
    for (const event of events) {
      const previous = this.unfinished.at(-1);
      if (previous && !isSameCommand(previous, event)) yield* this.cutShort(previous);
      this.unfinished.push(event);
      if (event.command.last) yield* this.finishCommand();
    }
    const last = this.unfinished.at(-1);
    if (last && mustBeWhole) yield* this.cutShort(last);
  }

  private cutShort(last: ClusterEvent): Generator<Audited> {
    this.fault('commands', last, `the command ${last.command.type} has no last event`);
    return this.finishCommand();
  }

  private *finishCommand(): Generator<Audited> {
    const command = this.unfinished;
    this.unfinished = [];
    for (const event of command) yield this.audit(event, command);
  }

  private audit(event: ClusterEvent, command: readonly ClusterEvent[]): Audited {
    const { position, at } = event;
    this.checkPlace(event);
    const { key } = event.command;
    const claims: Claim[] = key === undefined ? [] : [{ check: 'keys', id: key, position, at }];
    const change = this.fold(event);
    if (change?.kind !== 'instance') return { change, claims };
    const { kind, before, after } = change;
    const audited = { kind, before, after, cluster: this.cluster, event, command };
    for (const { id } of newRuns(audited)) claims.push({ check: 'runs', id, position, at });
    for (const [check, breachIn] of INVARIANTS) {
      const breach = breachIn(audited);
      if (breach !== null) this.fault(check, event, `${change.after.spec.name} ${breach}`);
    }
    return { change, claims };
  }

  private checkPlace(event: ClusterEvent): void {
    const { head } = this.cluster;
    const [missing, due] = [event.position - head.position - 1, this.cluster.versionOf(event.stream) + 1];
    if (missing > 0)
      this.fault('gaps', event, `${missing === 1 ? 'the event' : `${missing} events`} before it went missing`);
    if (event.version !== due)
      this.fault('versions', event, `${event.stream} has version ${event.version}, not ${due}`);
    if (event.at < head.at)
      this.fault('times', event, `its time is ${head.at - event.at} ms before that of the event before`);
  }

  private fold(event: ClusterEvent): Change | undefined {
    this.cluster.head = { ...this.cluster.head, position: event.position - 1 };
    try {
      return this.cluster.apply(event);
    } catch (error) {
      this.fault('folds', event, `${event.type} cannot be folded: ${String(error)}`);
      this.cluster.head = headOf(event);
      return undefined;
    }
  }

  private fault(check: AuditCheck, { position }: ClusterEvent, detail: string): void {
    this.report({ check, position, detail });
  }
}
