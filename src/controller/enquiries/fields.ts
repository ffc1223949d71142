// The fields of a pod that the API server does not know. It warns of them when the pod is made, and refuses them in a
// strict dry run. Either comes from decoding, and so before any admission.
import { MAX_UNKNOWN_FIELDS } from '../../../machines/job/model/ledger.js';
import type { FieldsFinding } from '../../../machines/job/observe/findings.js';
import type { Job } from '../../../machines/job/model/job.js';
import type { FieldCheck } from '../../../machines/job/plan/intents.js';
import { hasStatus } from '../../kube/errors.js';
import { podSource } from '../execute/pod-source.js';
import { refusalReason } from '../execute/refusals.js';
import { childrenPath } from '../paths.js';
import { send, type ShardContext } from '../shard-context.js';

/** In a `Warning` header the quotes are escaped. */
const UNKNOWN_FIELD = /unknown field \\?"(.+?)\\?"/g;

export class FieldFindings {
  readonly byType = new Map<string, FieldsFinding>();

  note({ generation }: Job, label: string, words: readonly string[]): void {
    const named = words.flatMap((text) => [...text.matchAll(UNKNOWN_FIELD)].flatMap(([, field]) => field ?? []));
    this.byType.set(label, { generation, unknown: named.slice(0, MAX_UNKNOWN_FIELDS) });
  }

  async check(
    context: ShardContext,
    job: Job,
    { blueprint, replicas }: FieldCheck,
    failedPasses: number,
  ): Promise<void> {
    const build = await podSource(context, job, blueprint);
    if (!build) return;
    const path = childrenPath('Pod', job.namespace, context.settings);
    const query = { dryRun: 'All', fieldValidation: 'Strict' };
    for (const replica of replicas) {
      let words: string[] = [];
      try {
        await send(context, job, {
          method: 'POST',
          path,
          query,
          body: build(replica),
          metadataOnly: true,
          ignoreReply: true,
        });
      } catch (error) {
        if (hasStatus(error, 400)) words = [error.message];
        // Any other refusal is for the real create to meet, and to report.
        else if (!hasStatus(error, 409) && !refusalReason(error, failedPasses)) throw error;
      }
      this.note(job, replica.group.label, words);
    }
  }
}
