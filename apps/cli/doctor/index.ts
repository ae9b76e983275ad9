import { routes } from '#libs/contract';
import { option } from '../core/input/inputs';
import { parseChoice, parsePath } from '../core/input/values';
import { verb } from '../core/verb';
import { PURPOSES } from './purposes';

export const doctor = verb({
  name: 'doctor',
  summary: 'Check this machine and the cluster, and say how to mend what is wrong',
  route: routes.diagnosis,
  inputs: {
    purpose: option(
      '--for <purpose>',
      'What this machine is for: up, agent, serve or client (default: what its folders suggest)',
      parseChoice(PURPOSES),
    ),
    sharedDir: option('--shared-dir <dir>', 'Shared storage to try (default: DROVER_SHARED_DIR)', parsePath),
  },
  examples: ['doctor', 'doctor --for agent --shared-dir /mnt/drover'],
  run: async (session, given) => (await import('./run-checks.js')).runChecks(session, given),
});
