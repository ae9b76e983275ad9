#!/usr/bin/env -S node --no-memory-reducer --heap-growing-percent=60
// One flag stops the collections that a timer begins, each of which holds up a large cluster. The other keeps the heap from
// growing to four times what is live, since on a host that memory is for guests.
require('../dist/bundle/main.js');
