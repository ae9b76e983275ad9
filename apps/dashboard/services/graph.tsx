import { type EdgeLabel, Graph as Network, type GraphLabel, layout, type NodeLabel } from '@dagrejs/dagre';
import { type ReactNode, useMemo } from 'react';
import type { RelationView, ServiceView } from '#libs/contract';
import { serviceCondition, unitCondition } from '#libs/notation';
import { ScopedLink } from '../parts/links';
import { State } from '../parts/marks';
import { pathOf } from '../shell/scope';

const BOX = { width: 200, height: 84 };
const LETTER_PX = 7;
const MOST_UNITS = 12;

type Point = Readonly<{ x: number; y: number }>;
type Props = Readonly<{ services: readonly ServiceView[]; relations: readonly RelationView[] }>;
type BoxProps = Readonly<{ service: ServiceView; at: NodeLabel; hasPeers: boolean }>;

const serviceIn = (endpoint = ''): string => endpoint.replace(/:.*/, '');

/** Through the ends, and drawn toward the points between. */
const curveOf = (points: readonly Point[]): string =>
  points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0 || !next) return `${index === 0 ? 'M' : 'L'}${x},${y}`;
      return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
    })
    .join(' ');

function layOut({ services, relations }: Props): Network<GraphLabel, NodeLabel, EdgeLabel> {
  const network = new Network<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  network.setGraph({ rankdir: 'LR', nodesep: 24, ranksep: 72, marginx: 24, marginy: 24 });
  for (const { name } of services) network.setNode(name, { ...BOX });
  for (const { id, endpoints, interface: text } of relations) {
    const [from, to] = [serviceIn(endpoints[0]), serviceIn(endpoints.at(-1))];
    if (from !== to && network.hasNode(from) && network.hasNode(to))
      network.setEdge(from, to, { width: LETTER_PX * text.length, height: 16, labelpos: 'c' }, id);
  }
  layout(network);
  return network;
}

/** A relation among a service's own units has no line to be drawn as, so its box names it. */
function Box({ service, at, hasPeers }: BoxProps): ReactNode {
  const { project, name, units } = service;
  const condition = serviceCondition(service);
  const style = { ...BOX, left: (at.x ?? 0) - BOX.width / 2, top: (at.y ?? 0) - BOX.height / 2 };
  const path = pathOf('services', project, name);
  return (
    <ScopedLink className="node card" path={path} data-ailing={condition.tone === 'bad'} style={style}>
      <span className="spread">
        <strong>{name}</strong>
        <State is={condition} />
      </span>
      <span className="units">
        {units.slice(0, MOST_UNITS).map((unit) => (
          <i key={unit.id} data-tone={unitCondition(unit).tone} title={`${unit.name}: ${unitCondition(unit).text}`} />
        ))}
        <span className="quiet">
          {units.length > MOST_UNITS ? `+${units.length - MOST_UNITS}` : units.length === 0 && 'no units'}
        </span>
        {hasPeers && <span className="tag">peers</span>}
      </span>
    </ScopedLink>
  );
}

export default function Graph({ services, relations }: Props): ReactNode {
  const network = useMemo(() => layOut({ services, relations }), [services, relations]);
  const { width, height } = network.graph();
  const peered = new Set(relations.flatMap(({ endpoints }) => (endpoints.length === 1 ? serviceIn(endpoints[0]) : [])));
  return (
    <div className="graph card">
      <div style={{ width, height }}>
        <svg width={width} height={height} role="group" aria-label="Relations">
          {network.edges().map((edge) => {
            const relation = relations.find(({ id }) => id === edge.name);
            const { points = [], x, y } = network.edge(edge);
            return (
              <g key={edge.name} role="img" data-scope={relation?.scope} data-removing={relation?.removing}>
                <title>{relation?.endpoints.join(' to ')}</title>
                <path d={curveOf(points)} />
                <text x={x} y={y}>
                  {relation?.interface}
                </text>
              </g>
            );
          })}
        </svg>
        {services.map((service) => (
          <Box key={service.id} service={service} at={network.node(service.name)} hasPeers={peered.has(service.name)} />
        ))}
      </div>
    </div>
  );
}
