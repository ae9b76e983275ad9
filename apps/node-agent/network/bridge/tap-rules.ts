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

const removeOwned = (nic: BridgedNic): string =>
  `add table ${antiSpoofingTableOf(nic)} { flags owner; }\ndelete table ${antiSpoofingTableOf(nic)}\n${removeExposure(nic)}`;

const exposureOf = (nic: BridgedNic, exposure: Exposure | undefined): string =>
  exposure ? setExposure(nic, exposure) : removeExposure(nic);

/** The nftables tables of one run's taps. They have an owner, so nothing else on the host can change or flush them. */
export class TapRules {
  /** Told when the rules may have gone, which they do only if their holder is killed. */
  onLost: () => void = () => undefined;
  private holder: RuleHolder | undefined;

  /** Their holder lives for as long as any of `taps` exists. */
  constructor(
    private readonly folder: string,
    private readonly taps: readonly string[],
  ) {}

  /** Brings about the anti-spoofing rules, and this exposure or none, in one step. The taps must exist. */
  async set(nics: readonly BridgedNic[], exposure: Exposure | undefined): Promise<void> {
    const exposures = nics.map((nic) => exposureOf(nic, exposure)).join('');
    const holder = await this.find();
    if (holder) return holder.apply(exposures);
    const antiSpoofing = nics.map((nic) => removeUnowned(nic) + addAntiSpoofing(nic)).join('');
    this.watch(await RuleHolder.start(this.folder, this.taps, antiSpoofing + exposures));
  }

  /** The same for a tap that is new. `all` has it among the others. */
  async add(nic: BridgedNic, all: readonly BridgedNic[], exposure: Exposure | undefined): Promise<void> {
    const holder = await this.find();
    await (holder?.apply(removeOwned(nic) + addAntiSpoofing(nic) + exposureOf(nic, exposure)) ??
      this.set(all, exposure));
  }

  /** For when one tap is gone, and others stay. */
  async drop(nic: BridgedNic): Promise<void> {
    await (await this.find())?.apply(removeOwned(nic));
  }

  /** For when the taps are gone. */
  async remove(nics: readonly BridgedNic[]): Promise<void> {
    this.disconnect();
    if ((await whyNoTaps()) !== undefined) return;
    const holder = await RuleHolder.find(this.folder);
    await (holder?.dismiss() ?? runProgram('nft', ['-f', '-'], { input: nics.map(removeUnowned).join('') }));
  }

  /** The rules stay. */
  disconnect(): void {
    this.holder?.disconnect();
    this.holder = undefined;
  }

  private async find(): Promise<RuleHolder | undefined> {
    return this.holder ?? this.watch(await RuleHolder.find(this.folder));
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
