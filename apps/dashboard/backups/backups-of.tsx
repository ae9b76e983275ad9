import type { ReactNode } from 'react';
import { type BackupView, routes } from '#libs/contract';
import { everyItem, type Read, useRead } from '../live/reads';
import { Action } from '../parts/action';
import { Empty, Loaded, Section } from '../parts/page';
import { useScope } from '../shell/scope';
import { StoreField } from '../stores/store-field';
import { BackupTable, newestFirst } from './backup-table';

type Props = Readonly<{
  kind: 'instance' | 'volume';
  subject: Readonly<{ id: string; name: string; project: string; state: string }>;
}>;

/** Its id finds those from before a rename. Its name finds those from before it was restored, which gave it a new id. */
function useBackupsOf({ kind, subject: { id, name, project } }: Props): Read<BackupView[]> {
  const { at } = useScope();
  return useRead(
    ['backups of', kind, id, name],
    async (client, signal) => {
      const lists = [id, name].map((ref) =>
        everyItem(client, routes.listBackups, { query: { project, at, [kind]: ref }, signal }),
      );
      const byId = new Map((await Promise.all(lists)).flat().map((backup) => [backup.id, backup]));
      return newestFirst([...byId.values()]);
    },
    { at },
  );
}

const BackUpNow = ({ kind, subject: { id, name, project } }: Props): ReactNode => (
  <Action
    route={routes.createBackup}
    label="Back up now"
    question={`Back up ${name}`}
    effect="A running guest goes on running."
    request={(values) => ({ query: { project }, body: { [kind]: id, store: values.text('store') } })}
  >
    <StoreField name="store" label="Store" />
  </Action>
);

/** The children say where else its data is backed up. */
export function BackupsOf({ children, ...props }: Props & Readonly<{ children?: ReactNode }>): ReactNode {
  const { kind, subject } = props;
  return (
    <Section title="Its backups" beside={subject.state !== 'destroyed' && <BackUpNow {...props} />}>
      <Loaded read={useBackupsOf(props)}>
        {(backups) => (
          <>
            <BackupTable backups={backups} isOfOne>
              <Empty title={children ? 'No backups of its own' : 'No backups'} />
            </BackupTable>
            {backups.some(({ subjectId }) => subjectId !== subject.id) && (
              <p className="quiet">
                Some are of another {kind} that was named {subject.name}.
              </p>
            )}
          </>
        )}
      </Loaded>
      {children}
    </Section>
  );
}
