import { Failure } from '#libs/runtime';
import type { BenchCluster } from '../cluster';
import type { Figures } from './stall';

/** Takes an answer as fast as it comes, and gives its size. */
export async function download({ url, token }: BenchCluster, path: string, method = 'GET'): Promise<Figures> {
  const response = await fetch(url + path, { method, headers: { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Failure(`${path} answered ${response.status}: ${await response.text()}`);
  return { answerKiB: Math.round((await response.arrayBuffer()).byteLength / 1024) };
}
