// The text of docs/statecharts.md.
import { ANY_STATE, START } from '../chart-drawing.js';
import { chartGraph, type ChartGraph } from './chart-graph.js';
import { MACHINES } from './machines.js';

const INTRODUCTION = `# State charts

Jobs and shards are run by three XState machines. This page is generated from them by \`npm run docs:charts\`, and
a test fails when it is stale. The [dashboard](dashboard.md) draws the same machines, live.

An arrow carries the guards that take it, or its event where it has no guard. In the tables, transitions of one state on
one event are tried from the top, and the first whose guard holds is taken. Transitions that only run actions, and
leave the state as it is, are not listed.`;

export function statechartsDoc(): string {
  const sections = Object.values(MACHINES).map(({ title, source, machine }) => {
    const graph = chartGraph(machine);
    return [
      `## ${title}`,
      `From [\`${source}\`](../${source}).`,
      diagram(graph),
      stateTable(graph),
      transitionTable(graph),
    ];
  });
  return `${[INTRODUCTION, ...sections.flat().filter(Boolean)].join('\n\n')}\n`;
}

function diagram({ edges }: ChartGraph): string {
  const node = (name: string): string => (name === START ? '[*]' : name === ANY_STATE ? 'AnyState' : name);
  const arrows = edges.map(
    ({ from, to, causes }) => `  ${node(from)} --> ${to}${causes.length > 0 ? `: ${causes.join('<br>')}` : ''}`,
  );
  return ['```mermaid', 'stateDiagram-v2', ...arrows, '```'].join('\n');
}

function stateTable({ states }: ChartGraph): string {
  const all = states.flatMap((state) => [
    state,
    ...state.substates.map((chip) => ({ ...chip, name: `${state.name}.${chip.name}` })),
  ]);
  return table(
    ['State', 'Meaning'],
    all.flatMap(({ name, description }) => (description ? [[code(name), description]] : [])),
  );
}

function transitionTable({ transitions }: ChartGraph): string {
  return table(
    ['From', 'Event', 'Guard', 'To'],
    transitions.map(({ source, event, guard, target }) => [
      source === ANY_STATE ? 'any state' : code(source),
      event ? code(event) : 'any',
      guard ? code(guard) : '',
      code(target),
    ]),
  );
}

const code = (text: string): string => `\`${text}\``;

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return rows.length === 0 ? '' : [line(header), line(header.map(() => '---')), ...rows.map(line)].join('\n');
}
