import { type Agent, callSchema } from '#libs/control';
import { messageOf } from '#libs/runtime';
import type { Driver } from './drivers/driver';

/** Never rejects: what goes wrong is the answer. */
export async function answerCall(message: unknown, agent: Agent, driver: Driver): Promise<object> {
  const { data: call } = callSchema.safeParse(message);
  try {
    switch (call?.call) {
      case 'probe':
        return agent.heartbeat();
      case 'exec': {
        const { stdout, stderr, ...rest } = await driver.exec(call.run, call.command, call.timeoutMs);
        return { ...rest, stdout: stdout.toString('base64'), stderr: stderr.toString('base64') };
      }
      case 'console-log':
        return { output: (await driver.consoleLog(call.disk)).toString('base64') };
      case undefined:
        return { error: "the host's agent does not know this call" };
    }
  } catch (error) {
    return { error: messageOf(error) };
  }
}
