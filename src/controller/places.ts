import type { Job } from '../../machines/job/model/job.js';

const TEMPLATE_LENGTH_PER_PLACE = 64 * 1024;

/** What one request for the job counts as. The API server decodes and encodes its templates for nearly all of them. */
export function placesOf({ spec }: Job): number {
  return Math.ceil((spec.wholeLength ?? 1) / TEMPLATE_LENGTH_PER_PLACE);
}
