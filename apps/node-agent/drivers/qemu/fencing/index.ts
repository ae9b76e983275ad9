export { ensureWatchdog } from './build';
export { GuardFolder } from './folder';
export { HostGuard } from './guard';
