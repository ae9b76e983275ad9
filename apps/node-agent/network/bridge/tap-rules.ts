import type { Exposure } from '#libs/control';
import { runProgram } from '#libs/runtime';
import { gateTableOf, removeGate, setGate } from './exposure-rules';
import { addGuard, guardTableOf } from './anti-spoofing';
import { findHindrance } from './links';
import type { BridgedNic } from '../nics';
import { RuleHolder } from './rule-holder';

/** A guest that drover 0.1.0 started has tables of the same names, with no owner. Adding one makes it no error if not. */
const removeUnowned = (nic: BridgedNic): string =>
  [guardTableOf(nic), gateTableOf(nic)].map((table) => `add table ${table}\ndelete table ${table}\n`).join('');

/** The guards and gates of one run's taps. They have an owner, so nothing else on the host can change or flush them. */
export class TapRules {
  /** Told when the rules may have gone, which they do only if their holder is killed. */
  onLost: () => void = () => undefined;
  private holder: RuleHolder | undefined;

  constructor(
    private readonly folder: string,
    private readonly nics: readonly BridgedNic[],
  ) {}

  /** Brings about the guards, and this gate or none, in one step. The taps must exist. */
  async set(exposure: Exposure | undefined): Promise<void> {
    const { folder, nics } = this;
    const gates = nics.map((nic) => (exposure ? setGate(nic, exposure) : removeGate(nic))).join('');
    const holder = this.holder ?? this.watch(await RuleHolder.find(folder));
    if (holder) return holder.apply(gates);
    const guards = nics.map((nic) => removeUnowned(nic) + addGuard(nic)).join('');
    const taps = nics.map(({ tap }) => tap);
    this.watch(await RuleHolder.start(folder, taps, guards + gates));
  }

  /** For when the taps are gone. */
  async remove(): Promise<void> {
    this.disconnect();
    if ((await findHindrance()) !== undefined) return;
    const holder = await RuleHolder.find(this.folder);
    await (holder?.dismiss() ?? runProgram('nft', ['-f', '-'], { input: this.nics.map(removeUnowned).join('') }));
  }

  /** The rules stay. */
  disconnect(): void {
    this.holder?.disconnect();
    this.holder = undefined;
  }

  private watch(holder: RuleHolder | undefined): RuleHolder | undefined {
    this.holder = holder;
    void holder?.closed.then(() => {
      if (this.holder !== holder) return;
      this.holder = undefined;
      this.onLost();
    });
    return holder;
  }
}
