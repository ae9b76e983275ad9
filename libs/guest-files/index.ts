export type { GuestDisk } from './launch';
export { readGuestFile } from './read-file';
export { hashRecipe, placeOfBuilt, READER_FILES, RECIPE } from './recipe';
export { NoSuchFile } from './search';
