import { createLogger } from '#libs/runtime';
import { watchOffline } from './watcher';

const STDERR = 2;

const [dir = '', sharedDir] = process.argv.slice(2);

void createLogger(STDERR, 'silent')
  .then((logger) => watchOffline({ dir, sharedDir }, logger))
  .finally(() => process.exit());
