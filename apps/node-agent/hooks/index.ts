export { HookScheduler, hooksInGuests, pretendHooks, type RunHook } from './hook-scheduler';
export type { HookGateway } from './hook-runner';
