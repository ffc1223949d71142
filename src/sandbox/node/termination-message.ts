// The message of a container that has ended, within a kubelet's limits. It cuts bytes, so it too may split a character.
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import type { ContainerLog } from './container-log.js';

const FILE_BYTES = 4096;
const LOG_BYTES = 2048;
const LOG_LINES = 80;
const POD_BYTES = 12 * 1024;

export interface Ending {
  exitCode: number;
  /** Stands for the container's terminationMessagePath. */
  messageFile: string;
  log: ContainerLog;
}

export async function terminationMessage(
  pod: V1Pod,
  container: V1Container,
  { exitCode, messageFile, log }: Ending,
): Promise<string | undefined> {
  // The file goes with its pod, and a container may remove it.
  let message = await endOfFile(messageFile).catch(() => Buffer.alloc(0));
  if (message.length === 0 && exitCode !== 0 && container.terminationMessagePolicy === 'FallbackToLogsOnError') {
    message = Buffer.concat(log.tail(LOG_LINES).map(({ bytes }) => bytes)).subarray(-LOG_BYTES);
  }
  const { containers = [], initContainers = [] } = pod.spec ?? {};
  // Unlike the other limits, the container's share of the pod's keeps the start.
  const share = Math.floor(POD_BYTES / (containers.length + initContainers.length));
  return message.toString('utf8', 0, share) || undefined;
}

async function endOfFile(path: string): Promise<Buffer> {
  const start = Math.max(0, (await stat(path)).size - FILE_BYTES);
  return buffer(createReadStream(path, { start, end: start + FILE_BYTES - 1 }));
}
