// An instance's events of 0.1.0 name its project, user and host, and lack their ids. Only the events before one can say
// whom those names meant, so this is a fold and not an upcast.
import { idOf } from '../../basics/entity';
import { type ClusterEvent, type EventOf, isEventOf } from '../../cluster/events';
import { SERVICE_LABEL } from '../../values/instance-spec';

export const lacksOwnerIds = (event: ClusterEvent): boolean =>
  isEventOf('instance', event) && event.data.projectId === undefined;

const CREATIONS: ReadonlySet<string> = new Set(['project.created', 'user.created', 'host.registered']);

export class OwnerFinder {
  position = 0;
  /** By kind and name, the id of the latest to have it. */
  private readonly ids = new Map<string, string>();
  /** The id of the user of each instance, by its stream, and of each group and service, by its name. */
  private readonly users = new Map<string, string | undefined>();

  /** Takes every event of the log, in order, and gives it back with any ids that it lacked. */
  take(event: ClusterEvent): ClusterEvent {
    const { type, stream, version, data } = event;
    const [kind = ''] = type.split('.');
    this.position = event.position;
    if (CREATIONS.has(type) && 'name' in data) this.ids.set(keyOf(kind, data.name), idOf(stream));
    if ((isEventOf('group', event) || isEventOf('service', event)) && version === 1) {
      const { project, name, user } = event.data;
      this.users.set(keyOf(kind, project, name), this.ids.get(keyOf('user', user)));
    }
    return isEventOf('instance', event) && lacksOwnerIds(event) ? this.identified(event) : event;
  }

  private identified(event: EventOf<'instance'>): ClusterEvent {
    const { type, stream, data } = event;
    if (type === 'instance.created') this.users.set(stream, this.makerOf(data));
    const ids = {
      projectId: this.ids.get(keyOf('project', data.project)),
      userId: this.users.get(stream),
      hostId: data.host === null ? null : this.ids.get(keyOf('host', data.host)),
    };
    if (type === 'instance.destroyed') this.users.delete(stream);
    return Object.assign({}, event, { data: { ...data, ...ids } });
  }

  private makerOf({ project, user, group, spec }: EventOf<'instance'>['data']): string | undefined {
    const service = spec?.labels?.[SERVICE_LABEL];
    if (group !== undefined) return this.users.get(keyOf('group', project, group));
    return service === undefined
      ? this.ids.get(keyOf('user', user))
      : this.users.get(keyOf('service', project, service));
  }
}

const keyOf = (...parts: readonly string[]): string => parts.join(' ').toLowerCase();
