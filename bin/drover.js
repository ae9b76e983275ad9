#!/usr/bin/env node
const { useCodeCache } = require('./code-cache.js');

// These load far more than the other commands, which should not have to read it all.
const HEAVY = ['up', 'serve', 'agent', 'down', 'simulate'];

useCodeCache(HEAVY.find((command) => command === process.argv[2]) ?? 'cli');
require('../dist/apps/cli/main.js');
