// Times work on disks beside the bare tools. With arguments, it runs just the parts that they name.
import { runParts } from '../report';
import { clones } from './clones';
import { copies } from './copies';
import { lists } from './lists';
import { liveMoves } from './live-moves';

runParts('bench:disks', { copies, clones, 'live-moves': liveMoves, lists });
