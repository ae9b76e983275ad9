export { isUnfiltered } from './user/host-filter';
export { Networking } from './networking';
export { nicsOf } from './nics';
