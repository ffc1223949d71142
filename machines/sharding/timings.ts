/** Every interval of the Lease protocol. All follow from the two that are flags. */
export interface Timings {
  /** How long others must see a Lease unchanged before they may take it away. */
  readonly leaseDurationMs: number;
  readonly renewEveryMs: number;
  /** How long an instance may write after it sent a good renewal. The rest of the duration lets its last writes land. */
  readonly holdMs: number;
  /** Silence that is too long to be a slow renewal: of one instance, or of the whole watch. */
  readonly silenceMs: number;
  /** After an outage every Lease looks expired. This long is left for their holders to renew them. */
  readonly graceMs: number;
  /** As long as can be while two requests in a row still fit in a hold, and one with its retry in the grace. */
  readonly requestTimeoutMs: number;
  readonly retryMs: number;
  /** How long a stopping instance tries to give its Leases back. */
  readonly releaseWithinMs: number;
}

export function timingsOf(leaseDurationMs: number, renewEveryMs: number): Timings {
  return {
    leaseDurationMs,
    renewEveryMs,
    holdMs: leaseDurationMs * 0.8,
    silenceMs: renewEveryMs + (leaseDurationMs - renewEveryMs) / 4,
    graceMs: leaseDurationMs * 0.4,
    requestTimeoutMs: Math.max(1000, leaseDurationMs * 0.35),
    retryMs: Math.min(250, renewEveryMs),
    releaseWithinMs: Math.min(5000, leaseDurationMs / 2),
  };
}
