import { execFileSync } from 'node:child_process';
execFileSync('npx', ['tsc'], { stdio: 'inherit' });
