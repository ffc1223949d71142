export interface PluginAnswer {
  authorization?: string;
  cert?: string;
  key?: string;
  /** Epoch milliseconds. Without it, the answer holds until the server refuses it. */
  expiresAt?: number;
}

/** JSON.parse's own error would quote the output, which may be a secret. */
export function parseOutput(output: string, expected: string): unknown {
  try {
    return JSON.parse(output);
  } catch {
    throw new Error(`it printed no ${expected}`);
  }
}

export function bearerAnswer(token: unknown, expiry: unknown): PluginAnswer {
  return {
    authorization: token && typeof token === 'string' ? `Bearer ${token}` : undefined,
    expiresAt: (typeof expiry === 'string' && Date.parse(expiry)) || undefined,
  };
}
