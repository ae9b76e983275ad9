import { backup, restore, waive } from '../backup';
import type { Noun } from '../core';
import { clock } from './clock';
import { rebuild, status } from './followers';
import { verify } from './verify';

export const admin: Noun = {
  name: 'admin',
  summary: 'Back up, restore and check the cluster',
  verbs: [status, rebuild, verify, backup, restore, waive, clock],
};
