// Pods as a real kubelet 1.34 with containerd, and the real controllers, wrote them. `trim.ts` makes these files.
import { readdirSync, readFileSync } from 'node:fs';
import type { PodStatus } from '../kit/pod-steps.js';

const DIRECTORY = new URL('kubelet-1.34/', import.meta.url);

export interface RecordedEvent {
  at: string;
  /** Such as `worker-0`. */
  replica: string;
  gone?: boolean;
  nodeName?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  status: PodStatus;
}

export const recordingNames = () => readdirSync(DIRECTORY).map((file) => file.replace('.jsonl', ''));

export function recording(name: string): RecordedEvent[] {
  const lines = readFileSync(new URL(`${name}.jsonl`, DIRECTORY), 'utf8').trim();
  return lines.split('\n').map((line) => JSON.parse(line));
}
