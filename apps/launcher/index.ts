// Each command loads only what it runs: an agent, for one, needs neither Nest nor Postgres.
import { setFlagsFromString } from 'node:v8';
import type { AgentOptions } from './agent';
import type { Initialized, InitOptions } from './init';
import type { Say } from './lifetime';
import type * as restoring from './restore';
import type * as surveying from './survey';
import type { UpOptions } from './up';

export type { FolderFacts, MachineFacts, SharedFacts } from './survey';
export type { AgentOptions, UpOptions };

// Where memory is plentiful V8 lets the heap reach four times what is live. On a host, that memory is for guests.
setFlagsFromString('--heap-growing-percent=60');
// The threads that would share a minor collection spend longer in waking and waiting than one takes to do it.
setFlagsFromString('--no-parallel-scavenge');
// With less inlining, hot code is optimised sooner, and the compiler leaves more of a small machine to Postgres.
setFlagsFromString('--max-inlined-bytecode-size-cumulative=200');

export const up = async (options: UpOptions, say: Say): Promise<void> => (await import('./up.js')).up(options, say);

export const down = async (dir: string, say: Say): Promise<void> => (await import('./down.js')).down(dir, say);

export const init = async (options: InitOptions): Promise<Initialized> =>
  (await import('./init/index.js')).init(options);

export const serve = async (services: readonly string[]): Promise<void> => (await import('./serve.js')).serve(services);

export const agent = async (options: AgentOptions, say: Say): Promise<void> =>
  (await import('./agent.js')).agent(options, say);

export const restore: typeof restoring.restore = async (...given) =>
  (await import('./restore/index.js')).restore(...given);

export const checkBackup: typeof restoring.checkBackup = async (...given) =>
  (await import('./restore/index.js')).checkBackup(...given);

export const setUp = async (say: Say): Promise<void> => (await import('./setup/index.js')).setUp(say);

export const surveyMachine: typeof surveying.surveyMachine = async (request) =>
  (await import('./survey/index.js')).surveyMachine(request);
