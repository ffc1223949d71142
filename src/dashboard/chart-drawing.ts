// A state chart as the page draws it. The build derives these from the machines; nothing here is placed by hand.

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface DrawnState extends Box {
  name: string;
  description: string | undefined;
  /** Placed relative to the state. */
  substates: (Box & { name: string; description: string | undefined })[];
}

export interface DrawnEdge {
  from: string;
  to: string;
  /** Every guard or event that takes this edge; the label may have room for fewer. */
  causes: string[];
  points: { x: number; y: number }[];
  label: Box | undefined;
}

export interface ChartDrawing {
  width: number;
  height: number;
  states: DrawnState[];
  edges: DrawnEdge[];
}

export type ChartName = 'tfjob' | 'instance' | 'leader';

/** Pseudo-states. No XState key can clash with them, since a dot separates keys. */
export const START = '.start';
export const ANY_STATE = '.any';

export const LABEL_LINE_HEIGHT = 14;
const LABEL_MAX_CAUSES = 3;

/** An edge's label: its first causes, each over as many lines as it has terms, then a count of the rest. */
export function labelLines(causes: readonly string[]): { text: string; cause?: string }[] {
  const shown = causes.length > LABEL_MAX_CAUSES ? causes.slice(0, LABEL_MAX_CAUSES - 1) : causes;
  const lines = shown.flatMap((cause) => cause.split(/ (?=[&|] )/).map((text) => ({ text, cause })));
  return shown.length < causes.length ? [...lines, { text: `+${causes.length - shown.length} more` }] : lines;
}
