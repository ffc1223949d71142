// What only a TFJob's spec has.
import type { JobObject, JobSpec, ReplicaSpec } from '../../job/model/api.js';
import type { Problem } from '../../job/model/problem.js';
import { readChoice } from '../../job/model/read-field.js';

export const WORKER = 'Worker';
export const PARAMETER_SERVER = 'PS';
export const SUCCESS_POLICIES = ['AllWorkers'] as const;

export interface TFJobSpec extends JobSpec {
  tfReplicaSpecs?: Record<string, ReplicaSpec | null>;
  successPolicy?: string;
  enableDynamicWorker?: boolean;
}

export interface TFJob extends JobObject {
  spec?: TFJobSpec;
}

export interface TFJobFields {
  readonly allWorkersMustSucceed: boolean;
  readonly dynamicWorkers: boolean;
}

export function readTFJobFields(spec: TFJobSpec, problems: Problem[]): TFJobFields {
  return {
    allWorkersMustSucceed:
      readChoice(spec.successPolicy, SUCCESS_POLICIES, 'spec.successPolicy', problems) !== undefined,
    dynamicWorkers: spec.enableDynamicWorker === true,
  };
}
