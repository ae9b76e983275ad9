// Preloaded into a process, it shifts that process's wall clock by the milliseconds in the file CLOCK_SHIFT_FILE.
const { readFileSync } = require('node:fs');

const RealDate = Date;
const now = () => RealDate.now() + Number(readFileSync(process.env.CLOCK_SHIFT_FILE, 'utf8'));

globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, subclass) => Reflect.construct(target, args.length > 0 ? args : [now()], subclass),
  get: (target, key) => (key === 'now' ? now : target[key]),
});
