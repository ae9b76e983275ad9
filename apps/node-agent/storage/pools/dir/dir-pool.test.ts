import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describePool } from '../../pool-suite.testing';

describePool('dir', async (folder) => {
  const path = join(folder, 'fast, "quoted"');
  mkdirSync(path);
  return { kind: 'dir', id: 'p1', name: 'fast', path, shared: true };
});
