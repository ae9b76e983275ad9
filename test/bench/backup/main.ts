// Times backups and restores beside restic and borg. With arguments, it runs just the parts that they name.
import { runParts } from '../report';
import { first } from './first';
import { instant } from './instant';
import { many } from './many';
import { next } from './next';
import { sparse } from './sparse';

runParts('bench:backup', { first, next, instant, sparse, many });
