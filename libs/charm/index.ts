export { parseConfig } from './config';
export { MAX_ARCHIVE_BYTES, TooLarge } from './entry';
export { packFolder } from './folder';
export { parseMetadata } from './metadata';
export { readCharm } from './read';
export { isTar } from './tar';
