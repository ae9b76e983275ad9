export { type HostAccess, isUnfiltered } from './host-filter';
export { Networking } from './networking';
export { nicsOf } from './nics';
