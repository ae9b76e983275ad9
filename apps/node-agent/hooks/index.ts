export { Hooks, hooksInGuests, pretendHooks, type RunHook } from './hooks';
export type { HookGateway } from './errand';
