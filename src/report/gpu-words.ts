// GPU time as the page and `explain` word it.
import { GPU_USES, type ByUse, type GpuUse } from '../../machines/job/model/gpu-time.js';

export const GPU_USE_LABELS: Record<GpuUse, string> = {
  training: 'Training',
  waiting: 'Waiting',
  afterVerdict: 'After the verdict',
};

export const allUses = (amounts: ByUse): number => GPU_USES.reduce((sum, use) => sum + amounts[use], 0);

export const idleUses = ({ waiting, afterVerdict }: ByUse): number => waiting + afterVerdict;

export const idleShare = (seconds: ByUse): string =>
  `${Math.round((100 * idleUses(seconds)) / allUses(seconds)) || 0}%`;

export function formatGpuTime(seconds: number): string {
  if (seconds < 60) return `${Math.floor(seconds)} GPU-s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} GPU-min`;
  return `${(seconds / 3600).toLocaleString('en', { maximumFractionDigits: 1 })} GPU-h`;
}

/** Such as `12 GPU-h training, 5 GPU-min waiting`. */
export function describeGpuTime(seconds: ByUse): string {
  return GPU_USES.filter((use) => use === 'training' || seconds[use] >= 1)
    .map((use) => `${formatGpuTime(seconds[use])} ${GPU_USE_LABELS[use].toLowerCase()}`)
    .join(', ');
}
