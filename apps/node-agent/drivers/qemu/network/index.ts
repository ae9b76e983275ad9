export { Networking, type NetworkingOptions } from './networking';
export { nicsOf } from './nics';
