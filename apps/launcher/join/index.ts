// `drover join`. The token is spent before anything is installed, because only the gateway can tell that it is good.
// What it bought is kept, so a run that fails later can be repeated, with that token or with none.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { joinCluster, type Membership, needsJoining, readMembership } from '#apps/node-agent';
import { claimFolder, Failure, orIfAbsent, writeFileDurably } from '#libs/runtime';
import type { Say } from '../lifetime';
import { setUp } from '../setup';
import * as unit from './agent-unit';
import { unitSettings } from './unit-settings';

export type JoinOptions = Readonly<{
  /** The arguments for `drover agent`. */
  flags: readonly string[];
  /** Whether the flags of earlier runs are dropped. */
  reset: boolean;
  sharedDir: string | undefined;
  readToken: (hasJoined: boolean) => Promise<string | undefined>;
}>;

const USUAL_SHARED_DIR = '/srv/drover';

/** An agent that runs on other credentials has to let go of the folder. It comes back if the token is refused. */
async function spendToken(token: string): Promise<Membership> {
  const wasRunning = await unit.isAgentRunning();
  if (wasRunning) await unit.stopAgent();
  try {
    const claim = await claimFolder(unit.AGENT_DIR);
    return await joinCluster(unit.AGENT_DIR, token).finally(() => claim.release());
  } finally {
    if (wasRunning) await unit.startAgent();
  }
}

async function membershipFrom(readToken: JoinOptions['readToken'], say: Say): Promise<Membership> {
  const earlier = await readMembership(unit.AGENT_DIR);
  const token = await readToken(earlier !== undefined);
  if (token !== undefined && needsJoining(earlier, token)) {
    const membership = await spendToken(token);
    say(`Joined ${membership.url} as ${membership.name}`);
    return membership;
  }
  if (earlier) return earlier;
  throw new Failure('No join token came on standard input. `drover host add NAME` prints the command to run here.');
}

/** Makes this machine a host, whose agent systemd runs. */
export async function joinAsHost({ sharedDir, readToken, ...change }: JoinOptions, say: Say): Promise<void> {
  if (process.geteuid?.() !== 0) throw new Failure('Run this as root. It installs programs and a systemd unit.');
  unit.requireSystemd();
  await unit.requireFreeIds();
  if (sharedDir !== undefined && !existsSync(sharedDir))
    throw new Failure(`There is no folder ${sharedDir}. Mount the shared storage first.`);
  const found = existsSync(join(USUAL_SHARED_DIR, 'fencing')) ? USUAL_SHARED_DIR : undefined;
  const settings = unitSettings(await orIfAbsent('', readFile(unit.SETTINGS_FILE, 'utf8')), change, found);

  const { name, nats } = await membershipFrom(readToken, say);
  await writeFileDurably(unit.SETTINGS_FILE, settings.file);
  if (settings.usesFoundDir) say(`Using the shared storage at ${USUAL_SHARED_DIR}`);
  await setUp(say, 'agent');
  await unit.installUnits(say);
  say(`Starting drover-agent with ${settings.flags || 'no flags'}`);
  await unit.restartAgent(nats.url);
  say(`The host ${name} is ready: the cluster has heard it.`);
}
