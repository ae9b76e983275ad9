import type { StoreAccess } from '#libs/disk-backup';
import type { Api } from './api';

/** The job as it ended. */
export const endOf = (api: Api, job: string) => api.get(`/v1/jobs/${job}?wait=done&timeout=240`);

/** Begins a job on a store or a backup, and gives it as it ended. */
export const jobAt = async (api: Api, path: string, body: object = {}) => endOf(api, (await api.post(path, body)).id);

/** The backup as it ended, once its instance takes other work again. */
export async function tryBackUp(api: Api, request: object): Promise<any> {
  const { id, job } = await api.post('/v1/backups', request);
  await endOf(api, job);
  return api.get(`/v1/backups/${id}`);
}

export async function backUp(api: Api, request: object): Promise<any> {
  const backup = await tryBackUp(api, request);
  expect(backup).toMatchObject({ state: 'done', reason: null });
  return backup;
}

/** Gives the instance or the volume as it was when the restore began, once that is done. */
export async function restore(api: Api, backup: string, request: object = {}): Promise<any> {
  const target = await api.post(`/v1/backups/${backup}/restore`, request);
  expect(await endOf(api, target.jobId ?? target.job)).toMatchObject({ state: 'done', reason: null });
  return target;
}

/** What stock restic needs for a store in a folder. */
export async function accessTo(api: Api, store: string): Promise<Pick<StoreAccess, 'url' | 'password'>> {
  const { url } = await api.get(`/v1/stores/${store}`);
  return { url, password: (await api.post(`/v1/stores/${store}/key`, {})).key };
}
