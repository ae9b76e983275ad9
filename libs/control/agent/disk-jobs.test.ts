import type { JobOrder } from '../protocol';
import { DiskJobs } from './disk-jobs';

const backup: JobOrder = { job: 'j1', instance: 'i1', kind: 'backup', tag: null, disks: [], cancel: false };

test('a job hears once of each change to its order, and of its checkpoints before it is aborted', () => {
  const jobs = new DiskJobs(() => undefined);
  const obey = (job: JobOrder) =>
    jobs.obey({ protocol: 1, generation: 1, position: 1, heartbeatMs: 1000, runs: [], jobs: [job] });
  const listed = { ...backup, checkpoints: { root: ['a'.repeat(24)] } };
  const [finished, cancelled] = [
    { ...listed, finished: true },
    { ...backup, cancel: true },
  ];
  expect([backup, backup, listed, finished, finished, cancelled].map(obey)).toEqual([
    [{ do: 'begin-job', job: backup }],
    [],
    [{ do: 'update-job', job: listed }],
    [{ do: 'update-job', job: finished }],
    [],
    [
      { do: 'update-job', job: cancelled },
      { do: 'abort-job', job: 'j1' },
    ],
  ]);
});
