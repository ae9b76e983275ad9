import { Client } from '#libs/client';
import type { ExecView } from '#libs/contract';
import { Terminal } from '../core/output/terminal';
import { run } from '../core/program';
import { Session } from '../core/session';

async function exec(args: string[], result: Partial<ExecView>) {
  const client = new Client({ url: 'unused' });
  const call = jest.spyOn(client, 'call').mockResolvedValue({ exitCode: 0, stdout: '', stderr: '', ...result });
  jest.spyOn(Session.prototype, 'client').mockResolvedValue(client);
  const seen = { out: '', err: '' };
  const stream = (name: 'out' | 'err') => ({ write: (text: string) => (seen[name] += text) });
  const status = await run(['vm', 'exec', 'web', ...args], new Terminal(stream('out'), stream('err'), {}));
  return { ...seen, status, sent: call.mock.calls[0]?.[1]?.body };
}

test("the guest's output and status pass through untouched", async () => {
  const result = { exitCode: 7, stdout: '\x1b[1mno newline', stderr: 'oops\n' };
  expect(await exec(['--', 'false'], result)).toMatchObject({ status: 7, out: result.stdout, err: result.stderr });
});

test("what follows -- is the guest's, even if drover has a flag of that name", async () => {
  const command = ['tool', '--json', '--', '--help', '--timeout', '', '-V'];
  expect(await exec(['--', ...command], {})).toMatchObject({ out: '', sent: { command } });
  const { sent } = await exec(['--timeout', '2m', '--', ...command], {});
  expect(sent).toEqual({ command, timeoutSeconds: 120 });
});

test('a status beyond eight bits is still a failure', async () => {
  expect(await exec(['false'], { exitCode: 256 })).toMatchObject({ status: 255 });
});
