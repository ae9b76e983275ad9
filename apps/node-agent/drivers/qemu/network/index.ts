export { Networking, type NetworkingOptions } from './networking';
