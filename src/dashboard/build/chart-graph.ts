// Reads any XState machine into the plain graph that both the page and the docs draw.
import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { ANY_STATE, START } from '../chart-drawing.js';

export interface GraphState {
  name: string;
  description: string | undefined;
}

export interface GraphTransition {
  /** Dotted paths, such as `Running.training`. */
  source: string;
  target: string;
  /** Absent when the transition needs no event. */
  event: string | undefined;
  guard: string | undefined;
}

export interface ChartGraph {
  states: (GraphState & { substates: GraphState[] })[];
  transitions: GraphTransition[];
  /** The transitions between top-level states, those with the same ends merged. */
  edges: { from: string; to: string; causes: string[] }[];
}

export function chartGraph(machine: AnyStateMachine): ChartGraph {
  const { root } = machine;
  const transitions = [root, ...descendants(root)].flatMap(transitionsOf);

  const edges = new Map<string, ChartGraph['edges'][number]>();
  for (const initial of root.initial.target) edges.set(initial.key, { from: START, to: initial.key, causes: [] });
  for (const { source, target, event, guard } of transitions) {
    const [from, to] = [topLevel(source), topLevel(target)];
    // A move between substates is no edge, but a state's own transition to itself is.
    if (from === to && !(source === from && target === to)) continue;
    const edge = edges.get(`${from} ${to}`) ?? { from, to, causes: [] };
    edges.set(`${from} ${to}`, edge);
    const cause = guard ?? event;
    if (cause && !edge.causes.includes(cause)) edge.causes.push(cause);
  }

  const states = Object.values(root.states).map((state) => ({
    name: state.key,
    description: state.description,
    substates: descendants(state)
      .filter((node) => descendants(node).length === 0)
      .map((leaf) => ({ name: leaf.path.slice(1).join('.'), description: leaf.description })),
  }));
  return { states, transitions, edges: [...edges.values()] };
}

function descendants(node: AnyStateNode): AnyStateNode[] {
  return Object.values<AnyStateNode>(node.states).flatMap((child) => [child, ...descendants(child)]);
}

function topLevel(path: string): string {
  return path === ANY_STATE ? path : (path.split('.')[0] ?? path);
}

function transitionsOf(node: AnyStateNode): GraphTransition[] {
  const definitions: AnyTransitionDefinition[] = [...(node.always ?? []), ...[...node.transitions.values()].flat()];
  return definitions.flatMap((definition) =>
    (definition.target ?? []).map((target) => ({
      source: node.path.join('.') || ANY_STATE,
      target: target.path.join('.'),
      event: definition.eventType.replace(/^xstate\.after\.([^.]+).*/, 'after $1') || undefined,
      guard: guardName(definition.guard, node),
    })),
  );
}

function guardName(guard: unknown, node: AnyStateNode): string | undefined {
  if (guard === undefined || typeof guard === 'string') return guard;
  if (typeof guard === 'object' && guard !== null && 'type' in guard) return String(guard.type);
  // and(), or() and not() give functions of those names, which keep their terms.
  if (typeof guard === 'function' && 'guards' in guard && Array.isArray(guard.guards)) {
    const terms = guard.guards.map((term: unknown) => {
      const name = guardName(term, node);
      return name?.includes(' ') ? `(${name})` : name;
    });
    return guard.name === 'not' ? `!${terms.join()}` : terms.join(guard.name === 'or' ? ' | ' : ' & ');
  }
  throw new Error(`a transition of ${node.id} has an unnamed guard, which cannot be drawn: name it in setup()`);
}
