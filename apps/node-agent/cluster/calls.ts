import { encodeJson, MAX_MESSAGE_BYTES } from '#libs/bus/wire';
import { callSchema, UNKNOWN_CALL } from '#libs/control';
import { Failure, messageOf } from '#libs/runtime';
import type { Driver, Exports } from '../drivers/driver';
import { encodeResult } from '../guest-channel';

function exportsOf({ exports }: Driver): Exports {
  if (!exports) throw new Failure('this host has no disks to export');
  return exports;
}

/** Never rejects: what goes wrong is the answer. */
export async function answerCall(message: unknown, heartbeat: () => object, driver: Driver): Promise<object> {
  const { data: call } = callSchema.safeParse(message);
  try {
    switch (call?.call) {
      case 'probe':
        return heartbeat();
      case 'exec':
        return encodeResult(await driver.exec(call.run, call.command, call.timeoutMs));
      case 'console-log':
        return { output: (await driver.consoleLog(call.disk)).toString('base64') };
      case 'list-disks':
        return await driver.listDisks(call.storage, call.after);
      case 'describe-disks':
        return { disks: await driver.describeDisks(call.disks) };
      case 'open-stream':
        return await driver.openStream(call.for, call.near);
      case 'monitor':
        return { return: (await driver.monitor(call.run, call.execute, call.arguments)) ?? null };
      case 'open-export':
        return { export: await exportsOf(driver).open(call) };
      case 'export-progress': {
        const { job, attempt, doing, doneBytes, totalBytes } = call;
        await exportsOf(driver).noteProgress(job, attempt, { doing, doneBytes, totalBytes });
        return {};
      }
      case 'open-feed':
        return { feed: (await driver.openFeed?.(call.run, call.disk, call.files ?? {})) ?? null };
      default:
        return { error: UNKNOWN_CALL };
    }
  } catch (error) {
    return { error: messageOf(error) };
  }
}

export function encodeAnswer(answer: object): Uint8Array {
  const bytes = encodeJson(answer);
  return bytes.length <= MAX_MESSAGE_BYTES ? bytes : encodeJson({ error: 'the answer is over 1 MiB' });
}
