// Whether what a job says of itself is what really happened.
import type { JobStatus } from '../../machines/job/model/api.js';
import { sameJson } from '../../machines/job/model/json.js';
import type { TFJob } from '../../machines/kinds/tfjob/spec.js';
import type { JobTruth } from './truth.js';

/** After the verdict a job may say that it was edited, if it was, and what GPUs it holds. Its verdict's words stay. */
export function onlyNoticesChanged({ object, script }: JobTruth, before: TFJob) {
  const settled = ({ message = '', ledger, ...rest }: JobStatus = {}) => ({
    ...rest,
    verdict: message.split(/ ?The job (was edited|has finished)/)[0],
    ledger: { ...ledger, gpu: undefined, notices: undefined },
  });
  const { generation } = object.metadata;
  const { observedGeneration = generation, ledger } = object.status!;
  const wasEdited = generation !== observedGeneration;
  if (ledger?.notices?.includes('edited') && !wasEdited) return false;
  return wasEdited || script.gpus
    ? sameJson(settled(before.status), settled(object.status))
    : sameJson(before.status, object.status);
}
