import { createLogger } from '#libs/runtime';
import { standIn } from './watcher';

const STDERR = 2;

const [dir = '', sharedDir] = process.argv.slice(2);

void createLogger(STDERR, 'silent')
  .then((logger) => standIn({ dir, sharedDir }, logger))
  .finally(() => process.exit());
