// What the dialogs about a backup have in common.
import type { ReactNode } from 'react';
import type { BackupView } from '#libs/contract';
import { backedUpDisksOf, backedUpOf } from '#libs/notation';
import { ChoiceField } from '../parts/form';
import { localTime } from '../parts/marks';

export const nameOf = (backup: BackupView): string =>
  `the backup of ${backedUpOf(backup)} from ${localTime(backup.at)}`;

/** `blank` is what it means to choose none, if that may be. */
export function DiskField({ backup, blank }: Readonly<{ backup: BackupView; blank?: string }>): ReactNode {
  const labels = backedUpDisksOf(backup);
  return (
    <ChoiceField name="disk" label="Disk">
      {blank && <option value="">{blank}</option>}
      {backup.disks.map(({ name }, index) => (
        <option key={name} value={name}>
          {labels[index]}
        </option>
      ))}
    </ChoiceField>
  );
}
