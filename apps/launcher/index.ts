// Each command loads only what it runs: an agent, for one, needs neither Nest nor Postgres.
import type { AgentOptions } from './agent';
import type { DownOptions } from './down';
import type { Initialized, InitOptions } from './init';
import type { JoinOptions } from './join';
import type { Say } from './lifetime';
import type * as restoring from './restore';
import type { Purpose } from './setup/needs';
import type * as surveying from './survey';
import type { UpOptions } from './up';

export type { FolderFacts, MachineFacts, SharedFacts } from './survey';
export type { Checked, RestoreSource } from './restore';
export type { AgentOptions, UpOptions };

export const up = async (options: UpOptions, say: Say): Promise<void> => (await import('./up.js')).up(options, say);

export const down = async (options: DownOptions, say: Say): Promise<void> =>
  (await import('./down.js')).down(options, say);

export const init = async (options: InitOptions): Promise<Initialized> =>
  (await import('./init/index.js')).init(options);

export const serve = async (services: readonly string[]): Promise<void> => (await import('./serve.js')).serve(services);

export const agent = async (options: AgentOptions, say: Say): Promise<void> =>
  (await import('./agent.js')).agent(options, say);

export const restore: typeof restoring.restore = async (...given) =>
  (await import('./restore/index.js')).restore(...given);

export const checkBackup: typeof restoring.checkBackup = async (...given) =>
  (await import('./restore/index.js')).checkBackup(...given);

export const joinAsHost = async (options: JoinOptions, say: Say): Promise<void> =>
  (await import('./join/index.js')).joinAsHost(options, say);

export const setUp = async (say: Say, purpose: Purpose): Promise<void> =>
  (await import('./setup/index.js')).setUp(say, purpose);

export const surveyMachine: typeof surveying.surveyMachine = async (request) =>
  (await import('./survey/index.js')).surveyMachine(request);
