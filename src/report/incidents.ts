import type { Failure } from '../../machines/job/model/ledger.js';
import type { Diagnosis } from './diagnosis.js';

export interface Incident extends Failure {
  readonly kind: 'Failure' | 'Disruption';
  /** It is the failure that ended the job. */
  readonly culprit: boolean;
  readonly logsCommand?: string;
}

/** The one that ended the job, and then the rest, the newest first. */
export function incidentsOf({ failures, disruptions, replicaDetails }: Diagnosis): Incident[] {
  const blamed = replicaDetails.find(({ culprit }) => culprit)?.name;
  const fatal = failures.findLast(({ pod }) => pod === blamed);
  return [
    ...failures.map((failure): Incident => ({ ...failure, kind: 'Failure', culprit: failure === fatal })),
    ...disruptions.map((disruption): Incident => ({ ...disruption, kind: 'Disruption', culprit: false })),
  ].sort((a, b) => Number(b.culprit) - Number(a.culprit) || b.at - a.at);
}
