import { z } from 'zod';
import { clusterTag, CONTROL_PLANE_FILE, cutAtEntries, whileExamined } from '#libs/backup';
import { bytesSubject, decodeJson, NobodyAnswers, SUBJECTS } from '#libs/bus';
import { Failure } from '#libs/runtime';
import { labelOf } from '../manifest';
import type { Task } from '../task';
import { save } from './save';

const OFFER_MS = 60_000;

const offerSchema = z.object({ name: z.uuid() });

export function backUpControlPlane(task: Task): Promise<void> {
  const { requests } = task.bus;
  return save(task, async (session) => {
    const at = task.now;
    const answer = await requests.ask(SUBJECTS.controlPlaneBackup, {}, OFFER_MS).catch((error: unknown) => {
      throw error instanceof NobodyAnswers ? new Failure(`It takes a gateway, and ${error.message}.`) : error;
    });
    const bytes = requests.take(bytesSubject(offerSchema.parse(decodeJson(answer)).name), task.signal);
    const label = labelOf(task.backup, at);
    const file = {
      label: { ...label, tags: [...label.tags, clusterTag(task.cluster.root.id)] },
      name: CONTROL_PLANE_FILE,
      pieces: cutAtEntries(whileExamined('The backup', bytes)),
    };
    const saved = await session.saveFile(file, task.step('reading the control plane'));
    const whole = { consistency: 'quiesced', whyNotQuiesced: null, disks: [], checkpoint: null } as const;
    return { ...saved, ...whole, original: saved.snapshot, at };
  });
}
