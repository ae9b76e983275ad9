// Guests' NICs, packet filters and forwarded ports. Each kind of network has a folder, and nics.ts tells them apart.
export { GuestNetwork } from './guest-network';
export { sparesOf } from './user/back-ends';
export { deviceIdOf, netdevOf, type Nic, nicPlacesOf, nicsOf, userBackEndOf } from './nics';
export { Networking, type NetworkingOptions } from './networking';
