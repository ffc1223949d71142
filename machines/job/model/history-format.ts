// The part of `status.ledger` that explains a job, and on which no count or verdict hangs.
import type { StoredDisruption, StoredFailure, StoredGpuTime, StoredLedger } from './api.js';
import { GPU_USES, byUse, type ByUse, type GpuTime } from './gpu-time.js';
import {
  MAX_DISRUPTIONS,
  MAX_FAILURES,
  MAX_FAILURE_TEXT,
  MAX_UNKNOWN_FIELDS,
  NOTICES,
  type Disruption,
  type Failure,
  type Ledger,
  type Stuck,
} from './ledger.js';
import { exactTime, exitCode, list, text } from './stored-values.js';
import { formatTime, parseTime } from './time.js';

type Field =
  | 'disruptions'
  | 'failures'
  | 'culprit'
  | 'unknownFields'
  | 'stuck'
  | 'blind'
  | 'gpu'
  | 'specDigest'
  | 'notices';

export function readHistory(stored: StoredLedger): Pick<Ledger, Field> {
  return {
    disruptions: list(stored.disruptions, MAX_DISRUPTIONS, readDisruption),
    failures: list(stored.failures, MAX_FAILURES, readFailure),
    culprit: text(stored.culprit, 253),
    unknownFields: list(stored.unknownFields, MAX_UNKNOWN_FIELDS, (field) => text(field, 256)),
    stuck: readStuck(stored.stuck),
    blind: text(stored.blind, 1024),
    gpu: readGpuTime(stored.gpu),
    specDigest: text(stored.specDigest, 64),
    notices: list(stored.notices, NOTICES.length, (notice) => NOTICES.find((known) => known === notice)),
  };
}

export function storeHistory(ledger: Ledger): Pick<StoredLedger, Field> {
  const { disruptions, failures, culprit, unknownFields, stuck, blind, gpu, specDigest, notices } = ledger;
  return {
    disruptions: disruptions?.map(storeDisruption),
    failures: (failures?.length ? failures : undefined)?.map((failure) => ({
      ...storeDisruption(failure),
      container: failure.container,
      line: failure.line,
    })),
    culprit,
    unknownFields,
    stuck,
    blind,
    gpu: storeGpuTime(gpu),
    specDigest,
    notices,
  };
}

function readDisruption(stored: StoredDisruption | null): Disruption | undefined {
  const [at, pod, reason] = [parseTime(stored?.at), text(stored?.pod, 253), text(stored?.reason, 64)];
  if (!stored || at === undefined || !pod || !reason) return undefined;
  const message = text(stored.message, MAX_FAILURE_TEXT);
  return { at, pod, node: text(stored.node, 253), exitCode: exitCode(stored.exitCode), reason, message };
}

function storeDisruption({ at, pod, node, exitCode, reason, message }: Disruption): StoredDisruption {
  return { at: formatTime(at), pod, node, exitCode, reason, message };
}

function readFailure(stored: StoredFailure | null): Failure | undefined {
  const common = readDisruption(stored);
  return common && { ...common, container: text(stored?.container, 63), line: text(stored?.line, MAX_FAILURE_TEXT) };
}

function readStuck(stored: StoredLedger['stuck']): Stuck | undefined {
  const [pod, uid, message] = [text(stored?.pod, 253), text(stored?.uid, 64), text(stored?.message, 1024)];
  return pod && uid && message ? { pod, uid, reason: text(stored?.reason, 64), message } : undefined;
}

export function readGpuTime(stored: StoredGpuTime | undefined): GpuTime | undefined {
  const at = parseTime(stored?.at);
  const amounts = (values: StoredGpuTime['held']): ByUse =>
    byUse((use) => {
      const amount = values?.[use];
      return typeof amount === 'number' && amount > 0 && amount < Number.MAX_SAFE_INTEGER ? amount : 0;
    });
  return at === undefined ? undefined : { at, held: amounts(stored?.held), seconds: amounts(stored?.seconds) };
}

export function storeGpuTime(time: GpuTime | undefined): StoredGpuTime | undefined {
  const nonZero = (amounts: ByUse): StoredGpuTime['held'] => {
    const uses = GPU_USES.filter((use) => amounts[use] > 0);
    return uses.length > 0 ? Object.fromEntries(uses.map((use) => [use, amounts[use]])) : undefined;
  };
  return time && { at: exactTime(time.at), held: nonZero(time.held), seconds: nonZero(time.seconds) };
}
