export { RbdPool } from './rbd-pool';
