import type { AnyStateMachine } from 'xstate';
import { jobChart } from '../../../machines/job/chart.js';
import { instanceChart } from '../../../machines/sharding/instance-chart.js';
import { leaderChart } from '../../../machines/sharding/leader-chart.js';
import type { ChartName } from '../chart-drawing.js';

/** The machines that the page and the docs draw. */
export const MACHINES: Record<ChartName, { title: string; source: string; machine: AnyStateMachine }> = {
  tfjob: { title: 'A job', source: 'machines/job/chart.ts', machine: jobChart },
  instance: { title: 'An instance', source: 'machines/sharding/instance-chart.ts', machine: instanceChart },
  leader: { title: 'The leader', source: 'machines/sharding/leader-chart.ts', machine: leaderChart },
};
