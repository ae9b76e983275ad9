import { routes } from '#libs/contract';
import { verb } from '../core';
import { option } from '../core/input';
import { parseChoice, parsePath } from '../core/input/values';
import { PURPOSES } from './finding';

export const doctor = verb({
  name: 'doctor',
  summary: 'Find problems with this machine and the cluster',
  details: 'It says how to fix each one.',
  route: routes.diagnosis,
  inputs: {
    purpose: option(
      '--for <purpose>',
      'What to check this machine for: up, agent, serve or client (default: guessed from its folders)',
      parseChoice(PURPOSES),
    ),
    sharedDir: option('--shared-dir <dir>', 'Shared storage to check (default: DROVER_SHARED_DIR)', parsePath),
  },
  examples: ['doctor', 'doctor --for agent --shared-dir /mnt/drover'],
  run: async (session, given) => (await import('./run-checks.js')).runChecks(session, given),
});
