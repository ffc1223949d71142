import ELK, { type ElkNode } from 'elkjs/lib/elk.bundled.js';
import {
  ANY_STATE,
  LABEL_LINE_HEIGHT,
  labelLines,
  START,
  type Box,
  type ChartDrawing,
  type DrawnState,
} from '../chart-drawing.js';
import type { ChartGraph } from './chart-graph.js';

// The page sets these texts in an 11px monospace font, so their width is known without a browser.
const CHARACTER_WIDTH = 6.7;
const TITLE_CHARACTER_WIDTH = 9.5;
const TITLE_HEIGHT = 38;
const PADDING = 10;
const CHIP_HEIGHT = 21;
const CHIP_GAP = 4;

const LAYOUT_OPTIONS = {
  'elk.algorithm': 'layered',
  'elk.direction': 'RIGHT',
  'elk.edgeRouting': 'ORTHOGONAL',
  'elk.padding': '[top=8,left=8,bottom=8,right=8]',
  // The order in which the machine declares its states is the order of a job's life.
  'elk.layered.cycleBreaking.strategy': 'MODEL_ORDER',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  'elk.layered.thoroughness': '30',
  'elk.layered.spacing.nodeNodeBetweenLayers': '14',
  'elk.layered.spacing.edgeNodeBetweenLayers': '14',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '8',
  'elk.spacing.nodeNode': '24',
  'elk.spacing.edgeNode': '14',
  'elk.spacing.edgeEdge': '10',
};
/** Beside its edge, a label between two parallel edges could belong to either. */
const ON_THE_EDGE = { 'elk.edgeLabels.inline': 'true' };

export async function layOut(graph: ChartGraph): Promise<ChartDrawing> {
  const states = [pseudoState(START, 12, 12), ...graph.states.map(sized)];
  if (graph.edges.some((edge) => edge.from === ANY_STATE)) states.splice(1, 0, pseudoState(ANY_STATE, 84, 30));

  const input: ElkNode = {
    id: 'chart',
    layoutOptions: LAYOUT_OPTIONS,
    children: states.map(({ name, width, height }) => ({ id: name, width, height })),
    edges: graph.edges.map(({ from, to, causes }) => ({
      id: `${from} ${to}`,
      sources: [from],
      targets: [to],
      labels: causes.length === 0 ? [] : [{ text: causes.join(), ...labelSize(causes), layoutOptions: ON_THE_EDGE }],
    })),
  };
  const placed = await new ELK.default().layout(input);

  return {
    width: Math.ceil(placed.width ?? 0),
    height: Math.ceil(placed.height ?? 0),
    states: states.map((state) => ({ ...state, ...boxOf(placed.children?.find(({ id }) => id === state.name) ?? {}) })),
    edges: graph.edges.map((edge) => {
      const routed = placed.edges?.find(({ id }) => id === `${edge.from} ${edge.to}`);
      const [section] = routed?.sections ?? [];
      const [label] = routed?.labels ?? [];
      if (!section) throw new Error(`no route was found from ${edge.from} to ${edge.to}`);
      const points = [section.startPoint, ...(section.bendPoints ?? []), section.endPoint];
      return { ...edge, points: points.map(({ x, y }) => ({ x, y })), label: label && boxOf(label) };
    }),
  };
}

function pseudoState(name: string, width: number, height: number): DrawnState {
  return { name, description: undefined, x: 0, y: 0, width, height, substates: [] };
}

function sized({ name, description, substates }: ChartGraph['states'][number]): DrawnState {
  const chipWidth = Math.ceil(
    Math.max(
      name.length * TITLE_CHARACTER_WIDTH + 18,
      ...substates.map((chip) => chip.name.length * CHARACTER_WIDTH + 16),
    ),
  );
  return {
    name,
    description,
    x: 0,
    y: 0,
    width: chipWidth + 2 * PADDING,
    height:
      TITLE_HEIGHT + substates.length * (CHIP_HEIGHT + CHIP_GAP) + (substates.length > 0 ? PADDING - CHIP_GAP : 0),
    substates: substates.map((chip, index) => ({
      ...chip,
      x: PADDING,
      y: TITLE_HEIGHT + index * (CHIP_HEIGHT + CHIP_GAP),
      width: chipWidth,
      height: CHIP_HEIGHT,
    })),
  };
}

function labelSize(causes: readonly string[]): { width: number; height: number } {
  // The page moves the causes that fired to the front, so there must be room for any of them.
  const longest = Math.max(...causes.flatMap((cause) => labelLines([cause])).map(({ text }) => text.length));
  return {
    width: Math.ceil(longest * CHARACTER_WIDTH) + 6,
    height: labelLines(causes).length * LABEL_LINE_HEIGHT,
  };
}

function boxOf({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box>): Box {
  return { x, y, width, height };
}
