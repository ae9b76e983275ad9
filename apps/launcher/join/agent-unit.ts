// The agent as a unit of systemd.
import { existsSync } from 'node:fs';
import { copyFile, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, isExecutable, PACKAGE_ROOT, runProgram } from '#libs/runtime';
import { forgetHeard, wasHeard } from '../heard';
import type { Say } from '../lifetime';

export const AGENT_DIR = '/var/lib/drover-agent';
export const SETTINGS_FILE = '/etc/drover-agent.env';

const UNIT = 'drover-agent.service';
const HOST_UNITS = [UNIT, 'drover-guests.service'];
const PACKAGED_UNITS = '/lib/systemd/system';
const LOCAL_UNITS = '/etc/systemd/system';
const DEPLOY = join(PACKAGE_ROOT, 'deploy');

/** Where systemd looks for a unit's program. */
const SYSTEMD_PATH = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin'];

/** A first start tries KVM and asks QEMU what it can do, which is slow on a machine that is itself emulated. */
const START_TIMEOUT_MS = 180_000;
/** Well within the unit's RestartSec, so that a crash is seen. */
const POLL_MS = 500;

const systemctl = (...args: string[]): Promise<string> =>
  runProgram('systemctl', args, { timeoutMs: START_TIMEOUT_MS });

export const isAgentRunning = (): Promise<boolean> =>
  systemctl('is-active', UNIT).then(
    () => true,
    () => false,
  );

export const stopAgent = (): Promise<string> => systemctl('stop', UNIT);
export const startAgent = (): Promise<string> => systemctl('start', UNIT);

export function requireSystemd(): void {
  if (!existsSync('/run/systemd/system'))
    throw new Failure('This machine does not run systemd. Run `drover setup`, then `drover agent --join TOKEN`.');
  if (!SYSTEMD_PATH.some((folder) => isExecutable(join(folder, 'drover'))))
    throw new Failure(`systemd would not find drover. Link /usr/local/bin/drover to ${PACKAGE_ROOT}/bin/drover.js.`);
}

export const requireFreeIds = (): Promise<string> => runProgram('sh', [join(DEPLOY, 'check-ids.sh')]);

/** The Debian package has done this already. A checkout or an npm package has not. */
export async function installUnits(say: Say): Promise<void> {
  await runProgram('systemd-sysusers', [join(DEPLOY, 'sysusers.conf')]);
  if (!existsSync(join(PACKAGED_UNITS, UNIT))) {
    const units = (await readdir(join(DEPLOY, 'systemd'))).filter((name) => HOST_UNITS.includes(name));
    for (const name of units) await copyFile(join(DEPLOY, 'systemd', name), join(LOCAL_UNITS, name));
  } else if (existsSync(join(LOCAL_UNITS, UNIT))) {
    say(`${join(LOCAL_UNITS, UNIT)} hides the package's unit. Delete it, unless you mean it to.`);
  }
  await systemctl('daemon-reload');
}

async function failureWithLog(what: string, sinceMs: number): Promise<Failure> {
  const query = [`_SYSTEMD_UNIT=${UNIT}`, `--since=@${Math.floor(sinceMs / 1000)}`, '--lines=5', '--output=cat'];
  const log = (await runProgram('journalctl', ['--quiet', ...query]).catch(() => '')).trim();
  const advice =
    'systemd keeps trying. Read `journalctl -u drover-agent`, mend the cause, and run `drover join` again.';
  return new Failure([what, log, advice].filter(Boolean).join('\n'));
}

/** Returns once the cluster has answered the new agent. Guests run on meanwhile. */
export async function restartAgent(natsUrl: string): Promise<void> {
  const [startedAt, deadline] = [Date.now(), performance.now() + START_TIMEOUT_MS];
  await systemctl('enable', UNIT);
  await forgetHeard(AGENT_DIR);
  await systemctl('restart', UNIT);
  while (!(await wasHeard(AGENT_DIR))) {
    if (!(await isAgentRunning())) throw await failureWithLog('The agent stopped as it started.', startedAt);
    if (performance.now() > deadline) {
      const what = `The cluster has not answered the agent in ${START_TIMEOUT_MS / 1000} s. Can this machine reach ${natsUrl}?`;
      throw await failureWithLog(what, startedAt);
    }
    await sleep(POLL_MS);
  }
}
