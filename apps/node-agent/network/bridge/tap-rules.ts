import type { Exposure } from '#libs/control';
import { runProgram } from '#libs/runtime';
import type { BridgedNic } from '../nics';
import { addAntiSpoofing, antiSpoofingTableOf } from './anti-spoofing';
import { exposureTableOf, removeExposure, setExposure } from './exposure-rules';
import { whyNoTaps } from './links';
import { RuleHolder } from './rule-holder';

/** A guest that drover 0.1.0 started has tables of the same names, with no owner. Adding one makes it no error if not. */
const removeUnowned = (nic: BridgedNic): string =>
  [antiSpoofingTableOf(nic), exposureTableOf(nic)]
    .map((table) => `add table ${table}\ndelete table ${table}\n`)
    .join('');

/** The nftables tables of one run's taps. They have an owner, so nothing else on the host can change or flush them. */
export class TapRules {
  /** Told when the rules may have gone, which they do only if their holder is killed. */
  onLost: () => void = () => undefined;
  private holder: RuleHolder | undefined;

  constructor(
    private readonly folder: string,
    private readonly nics: readonly BridgedNic[],
  ) {}

  /** Brings about the anti-spoofing rules, and this exposure or none, in one step. The taps must exist. */
  async set(exposure: Exposure | undefined): Promise<void> {
    const { folder, nics } = this;
    const exposures = nics.map((nic) => (exposure ? setExposure(nic, exposure) : removeExposure(nic))).join('');
    const holder = this.holder ?? this.watch(await RuleHolder.find(folder));
    if (holder) return holder.apply(exposures);
    const antiSpoofing = nics.map((nic) => removeUnowned(nic) + addAntiSpoofing(nic)).join('');
    const taps = nics.map(({ tap }) => tap);
    this.watch(await RuleHolder.start(folder, taps, antiSpoofing + exposures));
  }

  /** For when the taps are gone. */
  async remove(): Promise<void> {
    this.disconnect();
    if ((await whyNoTaps()) !== undefined) return;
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
