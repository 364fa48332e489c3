/** Throw this to fail a call. Its message is shown in the CR's status. */
export class Failure extends Error {
  /** Whether the host retries. If not, it waits for a change or a resync. */
  readonly transient: boolean;
  /** How long the host waits before it retries. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: { transient?: boolean; retryAfterMs?: number } = {}) {
    super(message);
    this.retryAfterMs = options.retryAfterMs;
    this.transient = options.transient ?? options.retryAfterMs !== undefined;
  }
}
