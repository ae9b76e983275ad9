const { availableParallelism } = require('node:os');

const common = {
  testEnvironment: 'node',
  // As CommonJS an `import()` becomes a `require`, which Jest's sandbox can follow.
  transform: { '\\.ts$': ['ts-jest', { diagnostics: false, tsconfig: { module: 'commonjs' } }] },
  // In Jest's sandbox each use of a global is a slow call, which the simulator makes millions of.
  sandboxInjectedGlobals: ['Array', 'JSON', 'Map', 'Math', 'Number', 'Object', 'String'],
  modulePathIgnorePatterns: ['<rootDir>/dist/'],
  moduleNameMapper: {
    '^#package$': '<rootDir>/package.json',
    '^#migrations$': '<rootDir>/migrations',
    '^#(libs|apps)/(.*)$': '<rootDir>/$1/$2',
  },
};

/** What waits out faults or needs a Ceph. CI runs these too, apart from `npm test`, so that each stays short. */
const LONG = [
  '{apps,libs}/**/{faults,kills,sabotage,rbd,rbd-pool}',
  'test/availability/*',
  'test/!(slow|lab)/{faults,*-faults,ceph}',
  'test/backups/{control-plane,disaster,history}',
  'test/cli/simulate',
  'test/failover/{clocks,shared-storage}',
  'test/hosts/shutdown',
].map((files) => `**/${files}.test.ts`);

const butLong = (files) => [`<rootDir>/${files}.test.ts`, ...LONG.map((long) => `!${long}`)];

module.exports = {
  // A test keeps about one core busy, but for its waits, which the extra worker fills.
  maxWorkers: Math.min(availableParallelism() + 1, 6),
  testSequencer: '<rootDir>/test/support/sequencer.js',
  testTimeout: 300_000,
  projects: [
    { ...common, displayName: 'parts', testMatch: butLong('{apps,libs}/**/*') },
    { ...common, displayName: 'system', testMatch: butLong('test/!(cases|slow|lab)/*') },
    { ...common, displayName: 'long', testMatch: LONG },
    { ...common, displayName: 'cases', testMatch: ['<rootDir>/test/cases/*.test.ts'] },
    { ...common, displayName: 'slow', testMatch: ['<rootDir>/test/slow/*.test.ts'] },
    { ...common, displayName: 'lab', testMatch: ['<rootDir>/test/lab/*.test.ts'] },
  ],
};
