// What a guest keeps outside its disks. These files lie beside its root disk, and go wherever that goes. One that the
// guest has no use for just now, as with its TPM turned off, is kept and carried all the same.
import { type DiskRef, type JobOrder, STATE_FILES, type StateFiles } from '#libs/control';
import type { Jail } from '#libs/jail';
import type { Images } from '../images/images';
import type { Pool } from '../pools';
import type { StateFile } from './state-file';
import { TpmState } from './tpm-state';
import { UefiVariables } from './uefi-variables';

export class StateFileSet {
  readonly variables: UefiVariables;
  readonly tpm: TpmState;

  constructor(
    pool: Pool,
    { id }: DiskRef,
    private readonly images: Images,
    jail: Jail,
  ) {
    this.variables = new UefiVariables(pool.fileOf(id, 'vars'), jail);
    this.tpm = new TpmState(pool.fileOf(id, 'tpm'), jail);
  }

  /** Makes those that are not there yet from what they start from. A TPM that starts from nothing makes its own. */
  async ensure({ variables, tpmState }: Pick<JobOrder, 'variables' | 'tpmState'>, signal: AbortSignal): Promise<void> {
    const { images } = this;
    if (variables)
      await images.holding([variables], () => this.variables.ensure(() => images.fetch(variables, signal)));
    const image = tpmState?.image;
    if (image) await this.tpm.seed((use) => images.lendSecret(image, signal, use));
  }

  /** For a backup. One that lacked the TPM's state would in time displace those that have it, so it fails. */
  async packed({ tpmState }: Pick<JobOrder, 'tpmState'>): Promise<StateFiles> {
    if (tpmState?.exists) await this.tpm.verify(true);
    const state: StateFiles = {};
    for (const name of STATE_FILES) {
      const packed = await this.named[name].packed();
      if (packed !== undefined) state[name] = packed;
    }
    return state;
  }

  /** Makes those that a backup has, unless they are there. */
  async restore(state: StateFiles): Promise<void> {
    for (const name of STATE_FILES) if (state[name] !== undefined) await this.named[name].restore(state[name]);
  }

  /** Keeps a copy of each under the tag, unless `takeDisks` fails. */
  async snapshot(tag: string, takeDisks: () => Promise<void>): Promise<void> {
    try {
      await this.keepAs(tag);
      await takeDisks();
    } catch (error) {
      await this.forget(tag);
      throw error;
    }
  }

  /** Replaces the copies under the tag. A guest that runs may have changed the files since they were made. */
  async keepAgainAs(tag: string): Promise<void> {
    await this.forget(tag);
    await this.keepAs(tag);
  }

  revert(tag: string, revertDisks: () => Promise<void>): Promise<void> {
    return this.variables.revert(tag, () => this.tpm.revert(tag, revertDisks));
  }

  async forget(tag: string): Promise<void> {
    for (const file of Object.values(this.named)) await file.forget(tag);
  }

  private async keepAs(tag: string): Promise<void> {
    for (const file of Object.values(this.named)) await file.keepAs(tag);
  }

  /** By their names in a backup. */
  private get named(): Record<keyof StateFiles, StateFile> {
    return { 'uefi.vars': this.variables, 'tpm.state': this.tpm };
  }
}
