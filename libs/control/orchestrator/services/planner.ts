import {
  type Change,
  type Cluster,
  type Command,
  nextUnitStep,
  dryRunContext,
  type Relation,
  type Unit,
  windUpFacts,
} from '#libs/domain';
import type { Moment, Proposer } from '../../proposer';

/** A client renews its debugging session three times in this. */
const DEBUG_SESSION_MS = 30_000;

/** The rest are stepped in the next plan. Each step into a relation copies its entries, and all else waits meanwhile. */
const MAX_PLAN = 100;

type Session = Readonly<{ renewedAfter: number; dueAt?: number }>;

/** Looks only at the units and services that a change may concern. */
export class ServicePlanner implements Proposer {
  private readonly units = new Set<string>();
  private readonly services = new Set<string>();
  /** The services all of whose units are to be looked at. Many changes to one relation cost one pass. */
  private readonly changed = new Set<string>();
  private readonly sessions = new Map<string, Session>();

  constructor(private readonly cluster: Cluster) {
    for (const { id } of cluster.services.values()) this.services.add(id);
    for (const unit of cluster.units.values()) this.noticeUnit(unit);
  }

  get wakeAt(): number {
    return Math.min(...Array.from(this.sessions.values(), ({ dueAt = -Infinity }) => dueAt));
  }

  notice(change: Change): void {
    switch (change.kind) {
      case 'instance':
        return this.touchUnitsOn(change.after.id);
      case 'unit':
        this.touchUnitsOn(change.before?.instance);
        return this.noticeUnit(change.after);
      case 'relation':
        return this.noticeRelation(change.after);
      case 'service':
        this.services.add(change.after.id);
        return void this.changed.add(change.after.id);
      case 'host':
        if (change.before?.profile?.forwardAddress === change.after.profile?.forwardAddress) return;
        for (const { id } of this.cluster.instances.on(change.after.name).instances.values()) this.touchUnitsOn(id);
        return;
      default:
    }
  }

  /** Whatever has a step to take stays on its list, so it is proposed again if this plan is lost. */
  plan(now: Moment): Command[] {
    const { cluster } = this;
    const plan = this.lapses(now.steadyMs);
    for (const service of this.changed) for (const { id } of cluster.units.of(service)) this.units.add(id);
    this.changed.clear();
    for (const id of this.units) {
      if (plan.length >= MAX_PLAN) break;
      const unit = cluster.units.get(id);
      if (unit && nextUnitStep(cluster, unit, dryRunContext('orchestrator', now.wallMs)).length > 0)
        plan.push({ type: 'StepUnit', unit: id });
      else this.units.delete(id);
    }
    for (const id of this.services) {
      const service = cluster.services.get(id);
      if (service && windUpFacts(cluster, service).length > 0) plan.push({ type: 'WindUpService', service: id });
      else this.services.delete(id);
    }
    return plan;
  }

  private lapses(steadyMs: number): Command[] {
    return [...this.sessions].flatMap(([unit, { renewedAfter, dueAt = steadyMs + DEBUG_SESSION_MS }]) => {
      this.sessions.set(unit, { renewedAfter, dueAt });
      return dueAt <= steadyMs ? { type: 'StepUnit', unit, debugLapsed: renewedAfter } : [];
    });
  }

  private noticeUnit({ id, service, debug, removed }: Unit): void {
    this.units.add(id);
    if (removed) this.services.add(service);
    if (!debug || removed) this.sessions.delete(id);
    else if (this.sessions.get(id)?.renewedAfter !== debug.renewedAfter)
      this.sessions.set(id, { renewedAfter: debug.renewedAfter });
  }

  private noticeRelation({ ends, isEnding }: Relation): void {
    for (const { service } of ends) {
      this.changed.add(service);
      if (isEnding) this.services.add(service);
    }
  }

  private touchUnitsOn(instance: string | null | undefined): void {
    if (instance) for (const { id } of this.cluster.units.of(instance)) this.units.add(id);
  }
}
