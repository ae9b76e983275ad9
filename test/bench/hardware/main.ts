// Times the screen, imports, file transfer and a boot, each beside the bare tool. With arguments, it runs just the parts
// that they name.
import { runParts } from '../report';
import { measureBoot } from './boot';
import { imports } from './imports';
import { measurePush } from './push';
import { measureScreen } from './screen';

runParts('bench:hardware', { imports, screen: measureScreen, push: measurePush, boot: measureBoot });
