import type { ReactNode } from 'react';
import { type BackupView, routes } from '#libs/contract';
import { Action } from '../parts/action';
import { addressOf } from '../shell/scope';
import { DownloadFile } from './download';
import { nameOf } from './fields';
import { RestoreActions } from './restore';

type Props = Readonly<{ backup: BackupView }>;

function Delete({ backup }: Props): ReactNode {
  const { state, store } = backup;
  const common = { route: routes.deleteBackup, look: 'destructive', request: () => addressOf(backup) } as const;
  // The keys keep a question about calling it off from turning into one about deleting it, as it ends.
  return state === 'queued' || state === 'running' ? (
    <Action
      {...common}
      key="under way"
      label="Cancel backup"
      question={`Cancel ${nameOf(backup)}?`}
      effect="If it is done by now, it is deleted."
      leavesFor="/backups"
    />
  ) : (
    <Action
      {...common}
      key="ended"
      label="Delete"
      question={`Delete ${nameOf(backup)} for good?`}
      effect={`This cannot be undone, and it skips the trash. Other backups in ${store} stay whole, as do any copies.`}
      leavesFor="/backups"
    />
  );
}

/** One that is damaged may be tried, since the damage may lie in another of its disks. */
export function BackupActions({ backup }: Props): ReactNode {
  const { kind, state } = backup;
  const isStored = state === 'done' || state === 'damaged';
  const hasDisks = isStored && kind !== 'control-plane';
  return (
    <>
      {hasDisks && <RestoreActions backup={backup} />}
      {hasDisks && <DownloadFile backup={backup} />}
      {isStored && <Action route={routes.verifyBackup} label="Verify" request={() => addressOf(backup)} />}
      {state !== 'deleting' && <Delete backup={backup} />}
    </>
  );
}
