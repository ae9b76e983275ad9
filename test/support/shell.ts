import type { TestCluster } from './cluster';
import { DROVER, type Outcome, Program } from './program';

/** Runs a line of a user's script in the cluster's scratch folder, with `drover` at hand. */
export function shellOf(cluster: TestCluster) {
  const start = (script: string): Program =>
    new Program(['bash', '-c', `set -o pipefail; drover() { "$0" "$@"; }; ${script}`, DROVER], {
      cwd: cluster.scratch,
      env: { DROVER_DIR: cluster.dir },
    });
  const tries = (script: string): Promise<Outcome> => start(script).ended;

  async function ok(script: string): Promise<string> {
    const { status, stdout, stderr } = await tries(script);
    if (status !== 0) throw new Error(`${script} ended with ${status}: ${stdout}${stderr}`);
    return stdout.trim();
  }

  return { start, tries, ok };
}
