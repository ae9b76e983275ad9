// Preloaded into a process, it freezes that process at a chosen step, as a debugger would. The file BREAKPOINT_FILE holds
// `before PATTERN` or `after PATTERN`, and is deleted when that is reached. A step is what the process writes to a
// socket, or `rename FROM TO`.
const { existsSync, promises, readFileSync, rmSync } = require('node:fs');
const { Socket } = require('node:net');

const file = process.env.BREAKPOINT_FILE;
// Its children are to run freely.
delete process.env.NODE_OPTIONS;

function pass(when, step) {
  if (!existsSync(file)) return;
  const [, wanted, pattern] = /^(\w+) (.*)/.exec(readFileSync(file, 'utf8'));
  if (wanted !== when || !new RegExp(pattern).test(Buffer.from(step).toString())) return;
  rmSync(file);
  process.kill(process.pid, 'SIGSTOP');
}

const { write } = Socket.prototype;
Socket.prototype.write = function (data, ...rest) {
  pass('before', data);
  const result = write.call(this, data, ...rest);
  pass('after', data);
  return result;
};

const { rename } = promises;
promises.rename = async (from, to) => {
  pass('before', `rename ${from} ${to}`);
  await rename(from, to);
  pass('after', `rename ${from} ${to}`);
};
