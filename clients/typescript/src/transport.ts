// Requests to the service: time-outs, retries, and answers that are checked before they are used.

export interface Connection {
  /** Where `policyeval serve` listens. */
  url: string | undefined;
  key: string | undefined;
  /** For each attempt. The default is 10,000. */
  timeoutMs?: number;
  /** Further attempts after a network error, a time-out, a 429 or a 5xx. The default is 2. */
  retries?: number;
}

/** The service gave no answer, refused the request, or answered something unexpected. */
export class ServiceError extends Error {
  override name = "ServiceError";
  /** Undefined if there was no answer. */
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(`policyeval: ${message}`);
    this.status = status;
  }
}

export interface Exchange<Answer> {
  path: string[];
  /** Without one, the request is a GET. */
  body?: object;
  isValid: (answer: Answer) => boolean;
}

export class Transport {
  readonly #base: string;
  readonly #key: string;
  readonly #timeoutMs: number;
  readonly #retries: number;

  constructor({ url, key, timeoutMs = 10_000, retries = 2 }: Connection) {
    // Checked here, because the errors of `fetch` would quote a bad key or a URL's password.
    const base = url && URL.canParse(url) ? new URL(url) : undefined;
    if (!base || !/^https?:$/.test(base.protocol) || base.href !== base.origin + base.pathname) {
      throw new TypeError("policyeval: `url` must be http(s)://HOST[:PORT][/PATH]");
    }
    this.#key = key?.trim() ?? "";
    if (!/^[!-~]+$/.test(this.#key)) {
      throw new TypeError("policyeval: `key` is missing, or is not one word of ASCII");
    }
    if (![timeoutMs - 1, retries].every((n) => Number.isInteger(n) && n >= 0)) {
      throw new TypeError("policyeval: `timeoutMs` is a whole number from 1, `retries` from 0");
    }
    this.#base = base.href.replace(/\/+$/, "");
    this.#timeoutMs = timeoutMs;
    this.#retries = retries;
  }

  async send<Answer>({ path, body, isValid }: Exchange<Answer>): Promise<Answer> {
    const url = `${this.#base}/v1/${path.map(segment).join("/")}`;
    const request: RequestInit = {
      method: body ? "POST" : "GET",
      body: body ? JSON.stringify(body, wellFormed) : null,
      redirect: "manual",
      headers: {
        authorization: `Bearer ${this.#key}`,
        "content-type": "application/json",
        // One for all attempts, so a request whose answer was lost counts once.
        "idempotency-key": crypto.randomUUID(),
      },
    };
    for (let attempt = 0; ; attempt++) {
      try {
        return read(await this.#attempt(url, request), isValid);
      } catch (error) {
        if (attempt >= this.#retries || !mayPass(error)) throw error;
        await new Promise((wake) => setTimeout(wake, 100 * 2 ** attempt * (1 + Math.random())));
      }
    }
  }

  async #attempt(url: string, request: RequestInit): Promise<[number, string]> {
    try {
      const signal = AbortSignal.timeout(this.#timeoutMs);
      const response = await fetch(url, { ...request, signal });
      return [response.status, await response.text()];
    } catch (error) {
      const { message, cause } = error as Error & { cause?: { code?: string } };
      throw new ServiceError(`the service cannot be reached (${cause?.code ?? message})`);
    }
  }
}

export function segment(id: string): string {
  // A URL drops the segments `.` and `..`, however they are encoded.
  if (typeof id !== "string" || /^\.{0,2}$/.test(id) || !id.isWellFormed()) {
    throw new TypeError("policyeval: an id must be text, and not empty, `.` or `..`");
  }
  return encodeURIComponent(id);
}

/** `slice` can leave half an emoji, which is no Unicode text. */
function wellFormed(_: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}

function read<Answer>([status, text]: [number, string], isValid: (answer: Answer) => boolean) {
  const answer = parse(text);
  if (status === 200 && answer && isValid(answer as Answer)) return answer as Answer;
  const cause = typeof answer?.error === "string" ? answer.error : "an unexpected answer";
  throw new ServiceError(`${cause} (HTTP ${status})`, status);
}

function parse(text: string): { error?: unknown } | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}

function mayPass(error: unknown): boolean {
  const { status } = error as ServiceError;
  return status === undefined || status === 429 || status >= 500;
}
