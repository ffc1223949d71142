/** A fault that the user can put right. The CLI prints the message as one line, with no stack, and exits non-zero. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}
