import { jsonBytes, type StreamMessage } from '#libs/bus';
import type { EventView } from '#libs/contract';
import { eventView } from '#libs/contract/events';
import type { ClusterEvent, Root } from '#libs/domain';

/** Leaves out the largest fields of `data` until it fits. `dataref` is CloudEvents' way to say where the whole is. */
function abridge(view: EventView, maxBytes: number): EventView {
  const dataref = `/v1/events?after=${Number(view.id) - 1}&limit=1`;
  const fields = Object.entries(view.data).sort(([, a], [, b]) => jsonBytes([a]) - jsonBytes([b]));
  for (;;) {
    fields.pop();
    const abridged = Object.assign({}, view, { dataref, data: Object.fromEntries(fields) });
    if (fields.length === 0 || jsonBytes(abridged) <= maxBytes) return abridged;
  }
}

/** An event can outgrow a message: one `host.purging` names every disk that a bulk destroy frees on its host. */
export function messageFor(root: Root, event: ClusterEvent, maxBytes: number): StreamMessage {
  const view = eventView(root, event);
  const whole = Buffer.from(JSON.stringify(view));
  const body = whole.length <= maxBytes ? whole : Buffer.from(JSON.stringify(abridge(view, maxBytes)));
  return { type: event.type, body };
}
