import { type ReactNode, useEffect, useRef, useState } from 'react';
import { type BackupView, routes } from '#libs/contract';
import { bytes } from '#libs/notation';
import { useOffers } from '../parts/action';
import { Dialog } from '../parts/dialog';
import { Form, TextField, type Values } from '../parts/form';
import { Notice } from '../parts/page';
import { saveFile } from '../parts/save-file';
import { useSession } from '../session/session';
import { addressOf } from '../shell/scope';
import { DiskField, nameOf } from './fields';
import { fileFrom } from './file';

type Props = Readonly<{ backup: BackupView }>;

function DownloadDialog({ backup, onClose }: Props & Readonly<{ onClose: () => void }>): ReactNode {
  const { client } = useSession();
  const [receivedBytes, setReceivedBytes] = useState<number>();
  const transfer = useRef<AbortController>(undefined);
  // To hang up ends the job that reads the file.
  useEffect(() => () => transfer.current?.abort(), []);

  async function download(values: Values): Promise<void> {
    const { ref, query: scope } = addressOf(backup);
    const path = values.verbatim('path') ?? '';
    const query = { ...scope, path, disk: values.text('disk'), partition: values.text('partition') };
    const controller = (transfer.current = new AbortController());
    setReceivedBytes(0);
    try {
      const chunks = await client.receive(routes.getBackupFile, { ref, query, signal: controller.signal });
      saveFile(await fileFrom(path, chunks, setReceivedBytes));
      onClose();
    } finally {
      controller.abort();
      setReceivedBytes(undefined);
    }
  }

  return (
    <Dialog title={`Download from ${nameOf(backup)}`} onClose={onClose}>
      <Form submit="Download" send={download} cancel={onClose}>
        <TextField name="path" label="Path" hint="Such as /etc/hosts. A folder comes as a tar" required />
        {backup.disks.length > 1 && <DiskField backup={backup} />}
        <TextField name="partition" label="Partition" hint="Its number, or an LVM volume's name. Blank to try each" />
        {receivedBytes !== undefined && (
          <Notice tone="busy">{receivedBytes === 0 ? 'Looking for it…' : `${bytes(receivedBytes)} so far`}</Notice>
        )}
      </Form>
    </Dialog>
  );
}

export function DownloadFile({ backup }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  if (!useOffers()(routes.getBackupFile)) return null;
  return (
    <>
      <button title={routes.getBackupFile.summary} onClick={() => setOpen(true)}>
        Download a file
      </button>
      {isOpen && <DownloadDialog backup={backup} onClose={() => setOpen(false)} />}
    </>
  );
}
