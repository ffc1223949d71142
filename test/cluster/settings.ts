// Flags for the operators of these tests.

/** These tests are not about Leases, and a busy machine must not make one lapse. */
const LONG_LEASE = ['--lease-duration=2m', '--lease-renew-interval=10s'];
export const FAST_RESYNC = ['--resync-period=1s', ...LONG_LEASE];
/** Only a watch or a timer can then move a job. */
export const NO_RESYNC = ['--resync-period=1h', ...LONG_LEASE];
