/** The body of a refusal, and of a watch's ERROR event. */
export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { causes?: StatusCause[]; retryAfterSeconds?: number };
}

export interface StatusCause {
  reason?: string;
  message?: string;
  field?: string;
}

/** The server answered, and refused. The message is the server's own. */
export class ApiError extends Error {
  override readonly name = 'ApiError';
  /** The HTTP status. */
  readonly status: number;
  /** Such as `NotFound`, `AlreadyExists` or `Conflict`. Empty if the reply was no Status object. */
  readonly reason: string;
  readonly causes: readonly StatusCause[];
  readonly retryAfterMs: number | undefined;

  constructor(status: number, body: Status, retryAfterSeconds: number | undefined = body.details?.retryAfterSeconds) {
    super(body.message || `the API server answered ${status}`);
    this.status = status;
    this.reason = body.reason ?? '';
    this.causes = body.details?.causes ?? [];
    this.retryAfterMs = retryAfterSeconds === undefined ? undefined : retryAfterSeconds * 1000;
  }
}

/** No whole reply came. A write that fails so may or may not have been stored. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError';
  /** `ETIMEDOUT`, `ECONNREFUSED`, a TLS code such as `SELF_SIGNED_CERT_IN_CHAIN`, and so on. */
  readonly code: string;

  constructor(message: string, code: string) {
    super(message);
    this.code = code;
  }
}

export class ReplyTooLarge extends Error {
  override readonly name = 'ReplyTooLarge';
}

export function hasStatus(error: unknown, status: number): error is ApiError {
  return error instanceof ApiError && error.status === status;
}

/** Reads a refusal, which a proxy on the way may have written as text or HTML. */
export function refusalOf(status: number, body: string, retryAfterSeconds: number | undefined): ApiError {
  try {
    const parsed = JSON.parse(body) as Status;
    if (typeof parsed.message === 'string') return new ApiError(status, parsed, retryAfterSeconds);
  } catch {
    // Not a Status: quote it below.
  }
  const text = body.slice(0, 200).replace(/\s+/g, ' ').trim();
  return new ApiError(status, { message: text && `the API server answered ${status}: ${text}` }, retryAfterSeconds);
}
