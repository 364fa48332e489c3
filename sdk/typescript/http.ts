import { Failure } from "./failure.ts";
import { decodeText } from "./text.ts";

export interface HttpRequest {
  url: string;
  /** `GET` by default. */
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** A body to send as JSON. */
  json?: unknown;
}

export class HttpResponse {
  readonly status: number;
  /** Their names are in lower case. */
  readonly headers: Record<string, string>;
  readonly body: string | Uint8Array;

  constructor(status: number, body: string | Uint8Array = "", headers: Record<string, string> = {}) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }

  /** This, if its status is 2xx. The failure is transient for 408, 429 and 5xx, and heeds `Retry-After`. */
  success(): this {
    if (this.status >= 200 && this.status < 300) return this;

    const transient = this.status === 408 || this.status === 429 || this.status >= 500;
    const seconds = this.headers["retry-after"] ?? "";
    const retryAfterMs = transient && /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
    throw new Failure(`the API answered ${this.status}`, { transient, retryAfterMs });
  }

  text(): string {
    return typeof this.body === "string" ? this.body : decodeText(this.body);
  }

  json(): unknown {
    try {
      return JSON.parse(this.text());
    } catch (error) {
      throw new Failure(`the API's answer: ${String(error)}`, { transient: true });
    }
  }
}
