// Makes sure that a host's `ha` guests are dead before the cluster starts them elsewhere.
export { Fencing } from './fencing';
export { WatchdogFolder } from './watchdog-folder';
