// All that looks into files, which is loaded on demand.
export { previewMachine } from '#libs/machine-files';
export { gatherFiles } from './gather';
export { isExport } from './own-export';
