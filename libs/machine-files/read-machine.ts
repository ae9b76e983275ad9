// `openMachine` for a server, which must not parse a member's files on its own thread.
import { rm } from 'node:fs/promises';
import { ReaderProcess, TooCostly } from '#libs/disk-image';
import type { JailSettings } from '#libs/jail';
import { helperPath } from '#libs/runtime';
import type { OpenedMachine } from './machine';
import type { OpenOptions } from './open';

export type MachineOrder = Omit<OpenOptions, 'jail' | 'signal' | 'onProgress'> & Readonly<{ jail: JailSettings }>;

const reader = new ReaderProcess<MachineOrder, OpenedMachine>(helperPath('machine-reader'));

/** Call it as files begin to arrive, and `readMachine` starts sooner. */
export const expectMachine = (): void => reader.startAhead();

export async function readMachine({ jail, signal, onProgress, ...order }: OpenOptions): Promise<OpenedMachine> {
  try {
    return await reader.read({ ...order, jail: jail.settings }, { signal, onProgress });
  } catch (error) {
    await rm(order.scratch, { recursive: true, force: true });
    throw error instanceof TooCostly ? new TooCostly(`What was uploaded ${error.message}.`) : error;
  }
}
