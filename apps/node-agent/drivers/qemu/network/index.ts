export { Networking } from './networking';
export { nicsOf } from './nics';
