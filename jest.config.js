const common = {
  testEnvironment: 'node',
  transform: { '\\.ts$': ['ts-jest', { diagnostics: false }] },
  modulePathIgnorePatterns: ['<rootDir>/dist/'],
  moduleNameMapper: {
    '^#package$': '<rootDir>/package.json',
    '^#migrations$': '<rootDir>/migrations',
    '^#(libs|apps)/(.*)$': '<rootDir>/$1/$2',
  },
};

module.exports = {
  // Tests with real guests and real timers share the machine's cores, so files run one at a time.
  maxWorkers: 1,
  testTimeout: 180_000,
  projects: [
    { ...common, displayName: 'parts', testMatch: ['<rootDir>/{apps,libs}/**/*.test.ts'] },
    { ...common, displayName: 'system', testMatch: ['<rootDir>/test/*.test.ts'] },
    { ...common, displayName: 'cases', testMatch: ['<rootDir>/test/cases/*.test.ts'] },
    { ...common, displayName: 'slow', testMatch: ['<rootDir>/test/slow/*.test.ts'] },
  ],
};
