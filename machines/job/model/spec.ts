// A job's spec as the rules see it, with its defaults.
import type { PodTemplate, SchedulingPolicy } from './api.js';
import { digest } from './json.js';

export const MAX_REPLICAS = 10_000;

export const RESTART_POLICIES = ['Never', 'OnFailure', 'Always', 'ExitCode'] as const;

export const CLEAN_POD_POLICIES = ['None', 'Running', 'All'] as const;

export type RestartPolicy = (typeof RESTART_POLICIES)[number];

export type CleanPodPolicy = (typeof CLEAN_POD_POLICIES)[number];

export interface ReplicaGroup {
  /** As status and messages spell it. */
  readonly type: string;
  /** In lower case, as names, labels and addresses spell it. */
  readonly label: string;
  readonly known: boolean;
  /** Undefined when the number asked for cannot be honoured: the group then keeps the size that it has. */
  readonly size: number | undefined;
  readonly restartPolicy: RestartPolicy;
  /** Undefined when no pod can be made from it. */
  readonly template: PodTemplate | undefined;
  readonly port: number;
}

export interface Spec {
  readonly groups: readonly ReplicaGroup[];
  /** What only its kind can read. */
  readonly own: unknown;
  readonly suspend: boolean;
  readonly cleanPodPolicy: CleanPodPolicy;
  readonly backoffLimit: number | undefined;
  readonly activeDeadlineSeconds: number | undefined;
  readonly ttlSecondsAfterFinished: number | undefined;
  readonly schedulingPolicy: SchedulingPolicy | undefined;
  /** The policies that apply from directly under `spec`. */
  readonly legacyPolicies: readonly string[];
  /** Set if the templates are only outlines: the digest of the spec with them whole. */
  readonly wholeDigest?: string;
  /** Set with it: the length of the whole templates, as JSON. */
  readonly wholeLength?: number;
}

/** Of all but the two policies that still apply after the verdict. */
export function digestOf(spec: Spec): string {
  const settled = { ...spec, cleanPodPolicy: undefined, ttlSecondsAfterFinished: undefined, legacyPolicies: undefined };
  return spec.wholeDigest ?? digest(settled);
}
