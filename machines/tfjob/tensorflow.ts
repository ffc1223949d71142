// What is particular to TensorFlow: its replica types, who leads, and the container and port that train.
import type { Container, PodTemplate } from './api.js';

export const TRAINING_CONTAINER = 'tensorflow';
export const PORT_NAME = 'tfjob-port';
export const DEFAULT_PORT = 2222;

export const WORKER = 'Worker';
export const EVALUATOR = 'Evaluator';
export const PARAMETER_SERVER = 'PS';

/** In the order in which upstream visits them, which decides the type that a failure message names. */
export const REPLICA_TYPES: readonly string[] = ['Chief', EVALUATOR, 'Master', PARAMETER_SERVER, WORKER];

const typesByLabel: ReadonlyMap<string, string> = new Map(REPLICA_TYPES.map((type) => [type.toLowerCase(), type]));

/** The usual spelling of a known type, given in any letter case. */
export function canonicalType(key: string): string | undefined {
  return typesByLabel.get(key.toLowerCase());
}

export function isChief(type: string): boolean {
  return type === 'Chief' || type === 'Master';
}

/** The group whose success is the job's. A type with no replicas leads nothing. */
export function leadOf<Group extends { type: string; size: number | undefined }>(
  groups: readonly Group[],
): Group | undefined {
  const present = groups.filter((group) => group.size !== 0);
  return present.find((group) => isChief(group.type)) ?? present.find((group) => group.type === WORKER);
}

export function trainingContainer(template: PodTemplate): Container | undefined {
  return template.spec?.containers?.find((container) => container.name === TRAINING_CONTAINER);
}

export function trainingPort(template: PodTemplate): number {
  return trainingContainer(template)?.ports?.find((port) => port.name === PORT_NAME)?.containerPort ?? DEFAULT_PORT;
}
