// A stream of bytes between a gateway and a host, on a connection of its own.
export { dialStream, GatewayEnd, StreamRefused } from './gateway-end';
export { HostEnd, serveStream } from './host-end';
export { StreamLost } from './stream-end';
