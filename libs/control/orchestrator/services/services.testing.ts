import {
  type CharmContent,
  type CharmEndpoint,
  type Command,
  contextAfter,
  type HookContext,
  hookContextOf,
  type HookReport,
  type Instance,
  type RunReport,
} from '#libs/domain';
import { GroupHarness } from '../groups/groups.testing';

type Script = (context: HookContext) => Partial<HookReport> | undefined;

/** `endpoints` are written as `provider db mysql`, with `container` after if that is their scope. */
export function charmOf(name: string, endpoints: string[] = [], more: Partial<CharmContent> = {}): CharmContent {
  const parsed = endpoints.map((text) => {
    const [role, endpoint, face, scope = 'global'] = text.split(' ');
    return { role, name: endpoint, interface: face, scope, limit: null, optional: false } as CharmEndpoint;
  });
  const content = {
    name,
    summary: '',
    description: '',
    series: [],
    subordinate: false,
    endpoints: parsed,
    options: {},
    ...more,
  };
  return { ...content, digest: JSON.stringify(content), sizeBytes: 1 };
}

/** A harness whose guests run hooks as `script` says, and by default with success. */
export class ServiceHarness extends GroupHarness {
  readonly ran: HookContext[] = [];
  script: Script = () => undefined;
  /** Whether a guest leaves its hook for a later heartbeat. */
  isSlow = (): boolean => false;
  /** The address that each instance reports, if any. */
  readonly addresses = new Map<string, string>();

  ask(type: Command['type'], body: object) {
    const outcome = this.send({ type, project: 'default', ...body } as Command);
    this.settle();
    return outcome;
  }

  deploy(content: CharmContent, request: object = {}) {
    this.must({ type: 'StoreCharm', project: 'default', content });
    return this.ask('DeployService', { request: { charm: content.name, template: { driver: 'sim' }, ...request } });
  }

  relate(...endpoints: string[]) {
    return this.ask('AddRelation', { endpoints });
  }

  askUnit(type: Command['type'], name: string, body: object = {}) {
    const [service, unit] = name.split('/');
    return this.ask(type, { service, unit, ...body });
  }

  unit(name: string) {
    return this.cluster.units.named(name, 'default')[0]!;
  }

  get unitNames() {
    return [...this.cluster.units.values()].map(({ name }) => name);
  }

  /** Those that the unit has run since this was last asked about it. */
  hooksOf(unit: string) {
    const own = this.ran.filter((context) => context.unit === unit);
    this.ran.splice(0, Infinity, ...this.ran.filter((context) => context.unit !== unit));
    return own.map(({ hook, remoteUnit }) => `${hook.replace('-relation', '')} ${remoteUnit ?? ''}`.trim());
  }

  protected override reportOf(instance: Instance): RunReport {
    const address = this.addresses.get(instance.spec.name);
    const report = { ...super.reportOf(instance), addresses: address === undefined ? undefined : [address] };
    const unit = this.cluster.units.of(instance.id).find(({ hook }) => hook);
    if (!unit?.hook || report.state !== 'running' || (unit.hook.heldFor && unit.debug) || this.isSlow()) return report;
    return { ...report, hook: this.runHooks(unit.hook.id, hookContextOf(this.cluster, unit, unit.hook.duty)) };
  }

  /** It goes on through a series until the script has something to say. */
  private runHooks(hook: string, first: HookContext): HookReport {
    for (let count = 0, context = first; ; count++) {
      this.ran.push(context);
      const [said, next] = [this.script(context), first.series?.[count]];
      const earlier = count > 0 ? { count, outputs: [] } : undefined;
      if (said ?? !next) return { hook, error: null, output: null, earlier, ...said };
      context = contextAfter(context, next!);
    }
  }
}
