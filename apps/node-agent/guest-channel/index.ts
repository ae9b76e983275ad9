// Talking to a running guest: commands, addresses, health checks and its serial console.
export { wireConsole } from './console-input';
export { ConsoleLogs } from './console-log';
export { encodeResult, ExecBlocked, type ExecResult, type Script } from './exec';
export { GuestAgent } from './guest-agent';
export { GuestChannel } from './guest-channel';
export { serveConsole } from './serve-console';
export { execWithInput, pull, push } from './transfers';
