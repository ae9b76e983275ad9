import type { WorkerJobKind } from '#libs/domain';
import type { Task } from '../task';
import { backUp } from './back-up';
import { bootTest } from './boot-test';
import { backUpControlPlane } from './control-plane';
import { check, repair, verify } from './damage';
import { getFile } from './get-file';
import { restoreInstantly } from './instant-restore';
import { restore } from './restore';
import { copy, prune, scan } from './upkeep';

/** A job is done when its function returns, unless that has logged a result which ends it. */
export const WORK: Readonly<Record<WorkerJobKind, (task: Task) => Promise<unknown>>> = {
  backup: backUp,
  restore,
  'instant-restore': restoreInstantly,
  'get-file': getFile,
  'boot-test': bootTest,
  'control-plane-backup': backUpControlPlane,
  'open-store': ({ stores, store, signal }) => stores.open(store, signal),
  verify,
  check,
  repair,
  scan,
  copy,
  prune,
};
