import type { TestCluster } from './cluster';

/** Runs a line of the command line, split at its spaces, with any further arguments as they are. */
export function cliOf(cluster: TestCluster) {
  const cli = (line: string, ...more: string[]) => cluster.cli(...line.split(' '), ...more);

  async function ok(line: string, ...more: string[]): Promise<string> {
    const { status, stdout, stderr } = await cli(line, ...more);
    if (status !== 0) throw new Error(`drover ${line} ended with ${status}: ${stdout}${stderr}`);
    return stdout;
  }

  async function fails(line: string, ...more: string[]): Promise<string> {
    const outcome = await cli(line, ...more);
    expect(outcome).toMatchObject({ status: 1 });
    return outcome.stderr;
  }

  return { cli, ok, fails };
}
