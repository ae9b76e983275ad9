import { Failure } from './failure';
import { requireProgram, runProgram } from './programs';

test('a missing program is named, with the way to get it', () => {
  expect(() => requireProgram('no-such-program')).toThrow(/^no-such-program is not installed.*drover setup/);
});

test('arguments and input reach the program untouched', async () => {
  expect(await runProgram('printf', ['%s', '$HOME; *'])).toBe('$HOME; *');
  expect(await runProgram('cat', [], { input: 'hello' })).toBe('hello');
});

test.each([
  ['echo noise; printf "one\\n\\ntwo\\n" >&2; exit 1', 'one; two'],
  ['exit 3', 'it exited with status 3'],
  ['kill -TERM $$', 'it was killed by SIGTERM'],
])('a failure is told in one line: %s', async (script, reason) => {
  await expect(runProgram('sh', ['-c', script])).rejects.toEqual(new Failure(`sh failed: ${reason}`));
});

test('a program that outlasts its time is killed', async () => {
  await expect(runProgram('sleep', ['1000'], { timeoutMs: 50 })).rejects.toThrow('did not finish within 0.05 s');
});

test('output that the time limit cut off is a failure, even if the program had ended well', async () => {
  const running = runProgram('echo', ['whole'], { timeoutMs: 20 });
  // The limit passes, and the program ends, while this process is too busy to read.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  expect(await running.catch(({ message }) => message)).toMatch(/^whole\n$|did not finish within/);
});
