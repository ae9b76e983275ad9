import type { Reply } from '#libs/control';
import { type Command, DEFAULT_PROJECT, type InstanceState } from '#libs/domain';
import type { Self, World } from './world/world';

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];

type InstanceCommand = Extract<Command, { instance: string; project: string }>['type'];

/** What people do to an instance in each state. Now and then they do something senseless instead. */
const HABITS = {
  running: [
    'MigrateInstance',
    'MigrateInstance',
    'MigrateInstance',
    'SuspendInstance',
    'PauseInstance',
    'TakeSnapshot',
    'RestartInstance',
    'StopInstance',
  ],
  paused: ['UnpauseInstance', 'SuspendInstance'],
  suspended: ['ResumeInstance'],
  migrating: ['CancelMigration', 'StopInstance', 'DestroyInstance'],
  stopped: ['StartInstance', 'StartInstance', 'RevertSnapshot', 'DeleteSnapshot', 'DestroyInstance'],
  held: ['StartInstance'],
} as const satisfies Partial<Record<InstanceState, readonly InstanceCommand[]>>;

type Habit = (typeof HABITS)[keyof typeof HABITS][number];

const habitsIn: Partial<Record<InstanceState, readonly Habit[]>> = HABITS;
const ANYTHING = Object.values(HABITS).flat();

/** The users. Each command has a key, and is sent again until its outcome is known. */
export class Operator {
  readonly acknowledged: string[] = [];
  private unanswered = 0;

  constructor(
    private readonly world: World,
    private readonly self: Self,
  ) {}

  get isIdle(): boolean {
    return this.unanswered === 0;
  }

  send(command: Command, done: (reply: Reply) => void = () => undefined): void {
    const key = `${command.type}-${this.world.dice.id()}`;
    this.unanswered += 1;
    const attempt = (): void =>
      this.world.submit(this.self, [{ command, actor: 'admin', retry: { key, hash: key } }], ([reply]) => {
        if (!reply || reply.outcome === 'unknown') return this.self.after(100, attempt);
        if (reply.outcome === 'done') this.acknowledged.push(key);
        this.unanswered -= 1;
        done(reply);
      });
    attempt();
  }

  work(): void {
    this.send(this.choose());
  }

  private choose(): Command {
    const { dice, log } = this.world;
    const host = dice.pick([...log.truth.hosts.values()]);
    if (host.cordoned && dice.chance(0.3)) return { type: 'UncordonHost', host: host.name };
    if (dice.chance(0.04)) return { type: 'DrainHost', host: host.name, stop: dice.chance(0.3) };
    const name = dice.pick(NAMES);
    const project = DEFAULT_PROJECT;
    const storage = dice.pick(['local', 'shared'] as const);
    const [instance] = log.truth.instances.named(name, project);
    if (!instance)
      return { type: 'CreateInstances', project, request: { name, driver: 'sim', cores: dice.between(1, 3), storage } };
    const type = dice.pick((dice.chance(0.9) ? habitsIn[instance.state] : undefined) ?? ANYTHING);
    const options = { snapshot: 's', force: dice.chance(0.3), storage: dice.chance(0.2) ? storage : undefined };
    return { type, project, instance: name, ...options };
  }
}
