import type { ReactNode } from 'react';
import { type BackupView, routes } from '#libs/contract';
import {
  backedUpDisksOf,
  backedUpOf,
  backupCondition,
  bytesOrNull,
  consistencyOf,
  jobProgressOf,
} from '#libs/notation';
import { JobsAbout } from '../jobs/job-table';
import { useCall } from '../live/reads';
import { InstanceLink, ScopedLink, StoreLink, volumePath } from '../parts/links';
import { linesOf, Progress, State, Time, withCommands } from '../parts/marks';
import { Facts, Loaded, Notice, Page } from '../parts/page';
import { sentence } from '../parts/refusal';
import { type Address, useScope } from '../shell/scope';
import { BackupActions } from './actions';

type Props = Readonly<{ backup: BackupView }>;

function Subject({ backup }: Props): ReactNode {
  const { kind, subjectId: id, project } = backup;
  const name = backedUpOf(backup);
  if (project === null) return name;
  const to = { id, name, project };
  return kind === 'instance' ? <InstanceLink to={to} /> : <ScopedLink path={volumePath(to)}>{name}</ScopedLink>;
}

function JobProgress({ id, project }: Readonly<{ id: string; project: string | undefined }>): ReactNode {
  const job = useCall(routes.getJob, { ref: id, query: { project, at: useScope().at } }).data;
  return (
    <Progress label="Progress" value={job?.doneBytes ?? 0} of={job?.totalBytes ?? 1} tone="busy">
      <strong>Backing up</strong>
      <span className="quiet">{job && jobProgressOf(job)}</span>
    </Progress>
  );
}

function StatusLine({ backup }: Props): ReactNode {
  const { state, reason, job, project } = backup;
  if (reason !== null) return <Notice tone={backupCondition(backup).tone}>{withCommands(sentence(reason))}</Notice>;
  return state === 'running' && job !== null && <JobProgress id={job} project={project ?? undefined} />;
}

function factsOf(backup: BackupView): Readonly<Record<string, ReactNode>> {
  const { snapshot, verifiedAt, bootTest } = backup;
  return {
    Of: <Subject backup={backup} />,
    [snapshot === null ? 'Asked for' : 'Taken']: <Time of={backup.at} />,
    Store: <StoreLink name={backup.store} />,
    Plan: backup.plan,
    Consistency: consistencyOf(backup),
    Disks: linesOf(backedUpDisksOf(backup)),
    Size: bytesOrNull(backup.sizeBytes),
    Read: bytesOrNull(backup.readBytes),
    'Added to the store': bytesOrNull(backup.storedBytes),
    Verified: verifiedAt ? <Time of={verifiedAt} /> : snapshot && 'never',
    'Passed its boot test': bootTest?.error === null && <Time of={bootTest.at} />,
    Project: backup.project,
    "restic's snapshot": snapshot && <code>{snapshot}</code>,
    Id: <code>{backup.id}</code>,
  };
}

function Shown({ backup }: Props): ReactNode {
  const { project, store, subjectId, bootTest } = backup;
  const name = backedUpOf(backup);
  return (
    <Page
      title={`Backup of ${name}`}
      above={<ScopedLink path="/backups">All backups</ScopedLink>}
      beside={<State is={backupCondition(backup)} />}
      actions={<BackupActions backup={backup} />}
    >
      <StatusLine backup={backup} />
      {bootTest?.error && <Notice tone="bad">{`It failed its boot test: ${bootTest.error}`}</Notice>}
      <Facts facts={factsOf(backup)} />
      {project === null && (
        <p className="quiet">
          It holds the log, with its images, charms and keys. <code>drover admin restore</code> makes a cluster from it.
        </p>
      )}
      <JobsAbout
        title={`The latest jobs on ${project === null ? store : name}`}
        subject={project === null ? { store } : { id: subjectId, project }}
      />
    </Page>
  );
}

export const BackupPage = ({ address }: Readonly<{ address: Address }>): ReactNode => (
  <Loaded read={useCall(routes.getBackup, address)}>{(backup) => <Shown key={backup.id} backup={backup} />}</Loaded>
);
