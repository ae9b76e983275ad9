#!/usr/bin/env -S node --no-memory-reducer
// The flag stops the collections that a timer begins, each of which holds up a large cluster.
require('../dist/bundle/main.js');
