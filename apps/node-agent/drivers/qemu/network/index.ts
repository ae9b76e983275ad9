export { isUnfiltered } from './host-filter';
export { Networking } from './networking';
export { nicsOf } from './nics';
