import type { ReactNode } from 'react';
import type { InstanceView } from '#libs/contract';
import { BackupsOf } from '../backups/backups-of';
import { JobsAbout } from '../jobs/job-table';

export const Backups = ({ instance }: Readonly<{ instance: InstanceView }>): ReactNode => (
  <>
    <BackupsOf kind="instance" subject={instance} />
    <JobsAbout subject={instance} />
  </>
);
