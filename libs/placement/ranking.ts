// Hosts in a strategy's order of preference, as a treap. Each node knows the most free cores and memory below it, so a
// search skips whole runs of hosts that are too full, and visits about log(hosts) nodes.
import { hasRoom } from './filters';
import type { SiblingCount } from './siblings';
import type { Demand, Room, Strategy } from './room';

type Node = {
  readonly room: Room;
  readonly cost: number;
  readonly weight: number;
  left: Node | null;
  right: Node | null;
  mostCores: number;
  mostMiB: number;
};

/** So that spreading a group costs the same however many hosts there are. */
const MAX_COMPARED = 64;

export const freeShare = (room: Room): number =>
  room.freeCores / (room.cores || 1) + room.freeMiB / (room.memoryMiB || 1);

/** The cheapest host that fits wins. */
const costs: Readonly<Record<Strategy, (room: Room) => number>> = {
  pack: freeShare,
  spread: (room) => -freeShare(room),
};

export class Ranking {
  private root: Node | null = null;
  private readonly nodes = new Map<string, Node>();

  constructor(private readonly strategy: Strategy) {}

  add(room: Room): void {
    // It can take nothing, and what it has left of the other resource would lure searches into its subtree.
    if (room.freeCores <= 0 || room.freeMiB <= 0) return;
    const node: Node = {
      room,
      cost: costs[this.strategy](room),
      weight: scramble(room.order),
      left: null,
      right: null,
      mostCores: room.freeCores,
      mostMiB: room.freeMiB,
    };
    this.nodes.set(room.name, node);
    this.root = including(this.root, node);
  }

  remove(host: string): void {
    const node = this.nodes.get(host);
    if (!node) return;
    this.nodes.delete(host);
    this.root = without(this.root, node);
  }

  /** Of the hosts that lead the ranking and have room, the one with the fewest of the instance's siblings. */
  best(demand: Demand, avoid: readonly string[], siblingsOn: SiblingCount = () => 0): Room | undefined {
    let best: Room | undefined;
    let fewest = Infinity;
    let seen = 0;
    const isSettledBy = (room: Room): boolean => {
      if (!hasRoom(room, demand) || avoid.includes(room.name)) return false;
      const siblings = siblingsOn(room.name);
      if (siblings < fewest) [best, fewest] = [room, siblings];
      return siblings === 0 || ++seen === MAX_COMPARED;
    };
    const search = (node: Node | null): boolean =>
      !!node &&
      node.mostCores >= demand.cores &&
      node.mostMiB >= demand.memoryMiB &&
      (search(node.left) || isSettledBy(node.room) || search(node.right));
    search(this.root);
    return best;
  }
}

const precedes = (a: Node, b: Node): boolean => (a.cost === b.cost ? a.room.order < b.room.order : a.cost < b.cost);

/** A treap balances on weights that look random. These are the same in every process and every replay. */
function scramble(order: number): number {
  const mixed = Math.imul(order ^ (order >>> 16), 0x45d9f3b);
  return Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b);
}

function join(left: Node | null, node: Node, right: Node | null): Node {
  node.left = left;
  node.right = right;
  node.mostCores = Math.max(node.room.freeCores, left?.mostCores ?? 0, right?.mostCores ?? 0);
  node.mostMiB = Math.max(node.room.freeMiB, left?.mostMiB ?? 0, right?.mostMiB ?? 0);
  return node;
}

/** The node goes in as a leaf, and rises past each parent that is lighter. */
function including(tree: Node | null, node: Node): Node {
  if (!tree) return node;
  if (precedes(node, tree)) {
    const left = including(tree.left, node);
    return left.weight > tree.weight
      ? join(left.left, left, join(left.right, tree, tree.right))
      : join(left, tree, tree.right);
  }
  const right = including(tree.right, node);
  return right.weight > tree.weight
    ? join(join(tree.left, tree, right.left), right, right.right)
    : join(tree.left, tree, right);
}

function merge(before: Node | null, after: Node | null): Node | null {
  if (!before || !after) return before ?? after;
  return before.weight > after.weight
    ? join(before.left, before, merge(before.right, after))
    : join(merge(before, after.left), after, after.right);
}

function without(tree: Node | null, node: Node): Node | null {
  if (!tree) return null;
  if (tree === node) return merge(tree.left, tree.right);
  return precedes(node, tree)
    ? join(without(tree.left, node), tree, tree.right)
    : join(tree.left, tree, without(tree.right, node));
}
