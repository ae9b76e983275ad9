import { backup, restore } from '../backup';
import { waive } from '../backup/waive';
import type { Noun } from '../core/verb';
import { clock } from './clock';
import { rebuild, status } from './followers';
import { verify } from './verify';

export const admin: Noun = {
  name: 'admin',
  summary: 'Look after the log, and all that is made from it',
  verbs: [status, rebuild, verify, backup, restore, waive, clock],
};
