import { type InstanceView, routes } from '#libs/contract';
import { verb, WAIT_INPUTS } from '../core';
import { argument, option } from '../core/input';
import { parseRef, parseText } from '../core/input/values';
import { sendAndFollow } from '../jobs/wait';
import { ref } from './selection';
import { statusLine } from './views';

export const clone = verb({
  name: 'clone',
  summary: 'Make a stopped copy of an instance',
  details: 'The clone has its own identity and MAC addresses, and none of the user data.',
  route: routes.cloneInstance,
  inputs: {
    ref,
    name: argument('<name>', 'Name for the clone', parseText),
    snapshot: option('--snapshot <snapshot>', 'Clone this snapshot, and not the disks as they are now', parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['instance clone web-1 web-2', 'instance clone web-1 web-old --snapshot before-upgrade'],
  async run(session, { ref: given, noWait, timeoutMs, ...body }) {
    const send = (signal: AbortSignal): Promise<InstanceView> =>
      session.call(routes.cloneInstance, { ref: given, body, signal });
    const look = (signal?: AbortSignal): Promise<InstanceView> =>
      session.call(routes.getInstance, { ref: body.name, signal });
    const made = await sendAndFollow(session, { send, look }, { noWait, timeoutMs });
    session.show(made, () => [statusLine(made)]);
    if (made.jobId === null) session.remark(`Start it with \`drover instance start ${made.name}\`.`);
  },
});
