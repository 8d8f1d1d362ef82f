/** What the schemes of providers' webhooks have in common. */

import { createHmac } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { Service } from '../../deployment/config/config.ts';
import type { ProviderEvent } from '../../engine/providers/events.ts';
import { isSameSecret } from '../../util/crypto.ts';
import { isObject, JsonError, type JsonObject, parseJson } from '../../util/json.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { HttpError } from '../problem.ts';

const TOLERANCE_MS = 5 * MINUTE_MS;
const MAX_NESTING = 32;
const MAX_VALUES = 20_000;

export interface Delivery {
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface Scheme {
  /** Undefined unless one of the secrets signed all that the events say. */
  eventsIn(delivery: Delivery, secrets: readonly string[], service: Service): ProviderEvent[] | undefined;
  /** Whether the service moves real money, if its settings show that. */
  isLive?(service: Service): boolean | undefined;
  /** The body that stops the provider from sending it again. */
  readonly receipt: string;
}

/** Whether a signed time, in seconds, is about now. A provider signs each attempt anew. */
export const isRecent = (time: string): boolean =>
  /^\d+$/.test(time) && Math.abs(Date.now() - Number(time) * SECOND_MS) <= TOLERANCE_MS;

/** Whether any of the keys gives any of the signatures, as HMAC-SHA256. */
export function isSigned(signed: Buffer | string, keys: readonly Buffer[], signatures: readonly Buffer[]): boolean {
  return keys
    .map((key) => createHmac('sha256', key).update(signed).digest())
    .some((own) => signatures.some((given) => isSameSecret(given, own)));
}

export function messageIn(body: Buffer): JsonObject {
  try {
    const message = parseJson(body.toString(), MAX_NESTING, MAX_VALUES);
    if (isObject(message)) return message;
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
  }
  throw new HttpError(400, 'The body must be a JSON object of at most 20,000 values.');
}
