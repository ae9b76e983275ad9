// RFB, the protocol of VNC (RFC 6143), as far as a relay in front of QEMU needs it.
export { ByteReader, EndOfInput, RfbError } from './byte-reader';
export * from './client-messages';
export * from './encodings';
export * from './handshake';
export * from './server-messages';
export * from './viewer-state';
