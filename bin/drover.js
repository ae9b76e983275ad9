#!/usr/bin/env -S node --v8-pool-size=0 --no-memory-reducer
// V8 takes those two flags just at its start. One leaves a core to the main thread, where four helpers would crowd a small
// machine. The other stops the collections that a timer begins, each of which holds up a large cluster for a second.
if (['up', 'serve', 'agent', 'down', 'simulate'].includes(process.argv[2])) require('../dist/bundle/tuning.js').tune();
require('../dist/bundle/main.js');
