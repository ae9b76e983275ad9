import type { ReactNode } from 'react';
import type { ImportPlanView, ImportView } from '#libs/contract';
import { importFactsOf, isUnderWay, jobProgressOf } from '#libs/notation';
import { CallOff } from '../jobs/job-table';
import { instancePath, ScopedLink, volumePath } from '../parts/links';
import { linesOf, Progress } from '../parts/marks';
import { Facts, Notice, Section } from '../parts/page';

type Props = Readonly<{ job: ImportView }>;

function Standing({ job }: Props): ReactNode {
  const { subject: name, subjectId: id, subjectKind, project, reason, doneBytes, totalBytes } = job;
  if (isUnderWay(job))
    return (
      <Progress label="Progress" value={doneBytes ?? 0} of={totalBytes ?? 0} tone="busy">
        <span>
          <strong>{name}</strong> {reason ?? (jobProgressOf(job) || 'beginning')}
        </span>
        <CallOff job={job} />
      </Progress>
    );
  if (job.state !== 'done') return <Notice tone="bad">{`Nothing was imported: ${reason ?? job.state}`}</Notice>;
  if (id === null || project === null) return null;
  const path = (subjectKind === 'volume' ? volumePath : instancePath)({ id, name, project });
  return (
    <Notice tone="good">
      <ScopedLink path={path}>{name}</ScopedLink> is imported{subjectKind === 'instance' && ', and is stopped'}.
    </Notice>
  );
}

const Plan = ({ plan }: Readonly<{ plan: ImportPlanView }>): ReactNode => (
  <>
    <Facts facts={Object.fromEntries(importFactsOf(plan).map(([name, lines]) => [name, linesOf(lines)]))} />
    {plan.notes.length > 0 && (
      <Section title="Changed, or not carried over">
        {plan.notes.map((note, index) => (
          <Notice key={index} tone="busy">
            {note}
          </Notice>
        ))}
      </Section>
    )}
  </>
);

export const ImportReport = ({ job }: Props): ReactNode => (
  <>
    <Standing job={job} />
    {job.plan && (isUnderWay(job) || job.state === 'done') && <Plan plan={job.plan} />}
  </>
);
