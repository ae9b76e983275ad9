#!/usr/bin/env -S node --v8-pool-size=0 --no-memory-reducer
// V8 takes those two flags just at its start. One leaves a core to the main thread, where four helpers would crowd a small
// machine. The other stops the collections that a timer begins, each of which holds up a large cluster for a second.
const { useCodeCache } = require('./code-cache.js');

// These load far more than the other commands, which should not have to read it all.
const HEAVY = ['up', 'serve', 'agent', 'down', 'simulate'];

const heavy = HEAVY.find((command) => command === process.argv[2]);
// Cached code is good only under the flags that it was saved under.
if (heavy) require('../dist/apps/launcher/tuning.js').tune();
useCodeCache(heavy ?? 'cli');
require('../dist/apps/cli/main.js');
