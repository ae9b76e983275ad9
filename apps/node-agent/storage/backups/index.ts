export { isAmong, newCheckpoint, tagOf } from './checkpoint-tags';
export {
  type Bitmap,
  bitmapsOn,
  carryingBitmaps,
  copyingBitmap,
  dropBitmaps,
  hasAnyCheckpoint,
  soundAmong,
} from './live-bitmaps';
export { type Allowance, ScratchSpace } from './scratch';
