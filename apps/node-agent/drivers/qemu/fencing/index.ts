export { GuardFolder } from './folder';
export { HostGuard } from './guard';
