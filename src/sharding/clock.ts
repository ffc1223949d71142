/** Time, as the membership uses it. A simulation supplies its own. */
export interface Clock {
  /** Monotonic milliseconds. Every decision rests on this. */
  now(): number;
  /** Milliseconds since 1970, only to fill in the times of a Lease for people to read. */
  wallTime(): number;
  /** Calls back once, after the delay. Returns a function that cancels the call. */
  after(delayMs: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, Math.ceil(delayMs));
    return () => clearTimeout(timer);
  },
};
