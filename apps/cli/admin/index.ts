import type { Noun } from '../core/verb';
import { backup, restore } from '../backup';
import { clock } from './clock';
import { rebuild, status } from './followers';
import { verify } from './verify';
import { waive } from '../backup/waive';

export const admin: Noun = {
  name: 'admin',
  summary: 'Look after the log, and all that is made from it',
  verbs: [status, rebuild, verify, backup, restore, waive, clock],
};
