import type { FenceOutcome, FenceStep } from '#libs/control';
import { type Cluster, type Host, isLostIn } from '#libs/domain';
import type { ProcessTimers, World } from '../world/world';

/** The power-off command. It calls back once the host is off, or it has failed. */
export type PowerSwitch = (host: Host, done: (isOff: boolean) => void) => void;

type FencingTools = Readonly<{
  cluster: Cluster;
  confirm: (done: (isCurrent: boolean) => void) => void;
  powerSwitch: PowerSwitch | undefined;
}>;

type Done = (outcome: FenceOutcome) => void;

/** A monitor's hands: the shared folder, and the power-off command. */
export class Fencer {
  private readonly inThisLife = this.self.bind();

  constructor(
    private readonly world: World,
    private readonly self: ProcessTimers,
    private readonly tools: FencingTools,
  ) {}

  openSlot({ id }: Host): void {
    if (this.world.storage.slots.has(id)) return;
    const open = (): FenceOutcome => ({ pulse: this.world.storage.open(id).pulse });
    this.access(open, () => undefined);
  }

  carryOut({ do: step, host }: FenceStep, done: Done): void {
    const { world, tools } = this;
    if (step === 'read-pulse') return this.access(() => ({ pulse: world.storage.slots.get(host.id)?.pulse }), done);
    if (step === 'mark') world.tell({ kind: 'condemned', host });
    tools.confirm((isCurrent) => {
      const current = tools.cluster.hosts.get(host.id);
      if (!isCurrent) return done({ fault: 'Postgres is away' });
      if (!current || !isLostIn(current, host.epoch)) return done({ fault: 'the host has returned' });
      if (step === 'mark') return this.access(() => this.mark(host), done);
      tools.powerSwitch?.(host, (isOff) => this.inThisLife(() => done(isOff ? {} : { fault: 'the command failed' })));
    });
  }

  private mark(host: Host): FenceOutcome {
    const slot = this.world.storage.open(host.id);
    if (slot.mark < host.epoch) this.world.tell({ kind: 'marked', host });
    slot.mark = Math.max(slot.mark, host.epoch);
    return {};
  }

  private access(work: () => FenceOutcome, done: Done): void {
    if (this.tools.cluster.root.storage === null) return done({ fault: 'the folder is not claimed' });
    this.world.storage.access(this.self.name, work, (outcome) =>
      this.inThisLife(() => done(outcome ?? { fault: 'an I/O error' })),
    );
  }
}
