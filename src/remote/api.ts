import { stringify } from '../base/canonical.ts';
import { isObject, type JsonObject, parseJson } from '../base/json.ts';
import { SECOND_MS } from '../base/time.ts';

const TIMEOUT_MS = 30 * SECOND_MS;

export interface Answer {
  /** 0 if no answer came. */
  readonly status: number;
  readonly body: JsonObject;
}

/** Posts to a server's `/v1`. It never rejects. */
export async function post(base: string, path: string, credential: string, body: object): Promise<Answer> {
  try {
    const response = await fetch(`${base}/v1/${path}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${credential}`, 'content-type': 'application/json' },
      body: stringify(body),
      redirect: 'error',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const text = await response.text();
    const parsed = /json/.test(response.headers.get('content-type') ?? '') ? parseJson(text, 1000) : {};
    return { status: response.status, body: isObject(parsed) ? parsed : {} };
  } catch {
    return { status: 0, body: {} };
  }
}
