// The build downloads packages, so it runs before the tests that boot the image, which have no route out.
import { runProgram } from '#libs/runtime';
import { BUILD_TIMEOUT_MS, ensureDebianImage } from '../support/debian-image';

test(
  'the recipe builds a sound Debian image',
  async () => {
    expect(await runProgram('qemu-img', ['check', await ensureDebianImage()])).toContain('No errors');
  },
  BUILD_TIMEOUT_MS,
);
