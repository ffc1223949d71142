// What no watch tells, and so must be asked for. A pass makes an enquiry, and a later one is shown the finding. Findings
// live in memory; whatever a status says of them is taken into the ledger first.
import type { Stuck } from '../model/ledger.js';
import type { Pod } from '../model/pod.js';

export type Enquiry =
  | { readonly type: 'events'; readonly pod: Pod }
  /** Whether any of these pods, the likeliest first, has logged a line in that time. */
  | { readonly type: 'logs'; readonly watch: string; readonly pods: readonly Pod[]; readonly seconds: number };

export interface Findings {
  /** By lower-case replica type. */
  readonly fields: ReadonlyMap<string, FieldsFinding>;
  readonly events?: EventsFinding;
  readonly logs?: LogsFinding;
}

/** The fields of a pod that the API server did not know. */
export interface FieldsFinding {
  /** Of the job whose template it was made from. */
  readonly generation: number;
  readonly unknown: readonly string[];
}

export interface EventsFinding {
  readonly at: number;
  /** Undefined if the Events tell nothing. */
  readonly stuck: Stuck | undefined;
}

export type LogsFinding = {
  /** The enquiry's. */
  readonly watch: string;
  readonly askedAt: number;
  readonly answeredAt: number;
} & (
  | { readonly result: 'heard'; readonly lineAt: number }
  | { readonly result: 'blind'; readonly cause: string }
  /** None is known to have logged after `since`. `lastLines` has the time of each pod's last line, by its UID. */
  | { readonly result: 'silent'; readonly since: number; readonly lastLines: ReadonlyMap<string, number> }
);
