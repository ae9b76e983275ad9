export { GuardFolder } from './watchdog-folder';
export { HostGuard } from './fencing';
