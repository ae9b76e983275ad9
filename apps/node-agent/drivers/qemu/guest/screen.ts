// A guest's screen and keyboard.
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HostEnd } from '#libs/byte-stream';
import { Failure, messageOf } from '#libs/runtime';
import { CommandRefused } from '../../../system/json-socket';
import { Turns } from '../../../system/turns';
import type { Guest } from './guest';

const LOOK_MS = 20;

/** The keyboard holds 16 bytes, or five letters, and drops what the guest has not read by then. */
const HOLD_MS = 10;
const GAP_MS = 20;

/** Two callers' keys must not be mixed. */
const keyboards = new WeakMap<Guest, Turns>();

/** QEMU drops input until its guest runs, which on a migration's target is a moment after the gateway has switched. */
async function awaitStart(guest: Guest, signal: AbortSignal): Promise<void> {
  if (!guest.record.spec.hardware) throw new Failure('The guest has hardware of version 1, which has no screen.');
  while (guest.status.state === 'starting') await sleep(LOOK_MS, undefined, { signal });
  if (guest.hasEnded) throw new Failure('The guest has stopped.');
}

/** Joins the stream to QEMU's VNC server. */
export async function serveScreen(guest: Guest, stream: HostEnd): Promise<never> {
  await awaitStart(guest, stream.signal);
  const socket = await guest.monitor.connectVnc().catch((error: unknown) => {
    throw new Failure(`Cannot reach the guest's screen: ${messageOf(error)}`);
  });
  await pipeline(stream.pipe(socket), stream, { signal: stream.signal }).finally(() => socket.destroy());
  throw new Failure('QEMU has closed the screen.');
}

function move({ monitor }: Guest, keys: readonly string[], down: boolean): Promise<unknown> {
  const events = keys.map((data) => ({ type: 'key', data: { down, key: { type: 'qcode', data } } }));
  return monitor.call('input-send-event', { events });
}

/** The keys of each press go down in order, and come up in reverse. It stops if the gateway leaves. */
export async function pressKeys(guest: Guest, presses: readonly string[][], { signal }: HostEnd): Promise<void> {
  await awaitStart(guest, signal);
  const turns = keyboards.get(guest) ?? new Turns();
  keyboards.set(guest, turns);
  await turns.take(async () => {
    for (const [index, keys] of presses.entries()) {
      signal.throwIfAborted();
      try {
        await move(guest, keys, true);
        await sleep(HOLD_MS);
        await move(guest, keys.toReversed(), false);
      } catch (error) {
        const cause = error instanceof CommandRefused ? 'the guest is not running' : messageOf(error);
        throw new Failure(`Typing stopped at key ${index + 1} of ${presses.length}: ${cause}.`);
      }
      await sleep(GAP_MS);
    }
  });
}
