// The address holds the job, so a page that is opened again shows it, and can go on with its upload.
import { type ReactNode, useEffect, useState } from 'react';
import { type ImportView, routes } from '#libs/contract';
import { isUnderWay } from '#libs/notation';
import { useCall } from '../live/reads';
import { Form } from '../parts/form';
import { ScopedLink } from '../parts/links';
import { Empty, Loaded, Notice, Page } from '../parts/page';
import { FieldError, messageOf } from '../parts/refusal';
import { useSession } from '../session/session';
import { useScope, useSearch } from '../shell/scope';
import { FilesField, ImportForm } from './import-form';
import { ImportReport } from './import-report';
import { listingOf, sendFiles } from './send-files';

const POLL_MS = 1000;

type Upload = Readonly<{ job: ImportView; files: readonly File[] }>;

/** Uploads for as long as it is on the page. */
function Uploading({ upload, onStopped }: Readonly<{ upload: Upload; onStopped: (why: string) => void }>): ReactNode {
  const { client } = useSession();
  const [setback, setSetback] = useState<Error>();
  useEffect(() => {
    const left = new AbortController();
    sendFiles(client, upload.job, upload.files, { signal: left.signal, onSetback: setSetback }).catch(
      (error: unknown) => left.signal.aborted || onStopped(messageOf(error)),
    );
    return () => left.abort();
  }, [client, upload, onStopped]);
  return setback ? (
    <Notice tone="busy">{`${messageOf(setback)} The upload goes on as soon as it can.`}</Notice>
  ) : (
    <p className="quiet">Keep this page open until the files are uploaded.</p>
  );
}

function Resume({ job, onChosen }: Readonly<{ job: ImportView; onChosen: (upload: Upload) => void }>): ReactNode {
  function goOn(chosen: readonly File[]): Promise<void> {
    const files = job.files.flatMap(
      (file) => chosen.find(({ name, size }) => name === file.name && size === file.sizeBytes) ?? [],
    );
    if (files.length < job.files.length || listingOf(files).fingerprint !== job.fingerprint)
      throw new FieldError('files', 'are not those that this upload began with. If they have changed, cancel the job');
    onChosen({ job, files });
    return Promise.resolve();
  }
  return (
    <div className="card sheet">
      <Form submit="Resume" send={(values) => goOn(values.files('files'))}>
        <FilesField hint={`Choose ${job.files.map(({ name }) => name).join(', ')} again, to send the rest`} />
      </Form>
    </div>
  );
}

type UnderWayProps = Readonly<{ id: string; project: string; begun: Upload | undefined }>;

function UnderWay({ id, project, begun }: UnderWayProps): ReactNode {
  const [upload, setUpload] = useState(begun);
  const [stopped, setStopped] = useState<string>();
  const [hasEnded, setEnded] = useState(false);
  const read = useCall(routes.getImport, { ref: id, query: { project } }, hasEnded ? undefined : POLL_MS);
  if (read.data && !isUnderWay(read.data) && !hasEnded) setEnded(true);
  const lacksFiles = (job: ImportView): boolean =>
    job.takesFiles && job.files.some(({ receivedBytes, sizeBytes }) => receivedBytes !== sizeBytes);
  function resume(chosen: Upload): void {
    setStopped(undefined);
    setUpload(chosen);
  }
  const isSending = upload && stopped === undefined;
  return (
    <Loaded read={read}>
      {(job) => (
        <>
          <ImportReport job={job} />
          {job.takesFiles && isSending && <Uploading upload={upload} onStopped={setStopped} />}
          {lacksFiles(job) && stopped !== undefined && <Notice tone="bad">{stopped}</Notice>}
          {lacksFiles(job) && !isSending && <Resume job={job} onChosen={resume} />}
        </>
      )}
    </Loaded>
  );
}

export function ImportPage(): ReactNode {
  const { client } = useSession();
  const { project = 'default', at } = useScope();
  const [get, set] = useSearch();
  const [begun, setBegun] = useState<Upload>();
  const id = get('job');
  async function begin(files: readonly File[], wishes: object): Promise<void> {
    const job = await client.call(routes.beginImport, { query: { project }, body: { ...wishes, ...listingOf(files) } });
    setBegun({ job, files });
    set({ job: job.id });
  }
  return (
    <Page
      title="Import a machine"
      above={<ScopedLink path="/instances">All instances</ScopedLink>}
      beside={<span className="quiet">into the project {project}</span>}
    >
      {at !== undefined ? (
        <Empty title="The past cannot be changed">Go back to now to import a machine.</Empty>
      ) : id === undefined ? (
        <ImportForm project={project} begin={begin} />
      ) : (
        <UnderWay key={id} id={id} project={project} begun={begun?.job.id === id ? begun : undefined} />
      )}
    </Page>
  );
}
