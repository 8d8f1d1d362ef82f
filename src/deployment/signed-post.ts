/** A POST that its receiver can verify, as Standard Webhooks describes it. */
import { Webhook as Signer } from 'standardwebhooks';
import { expand } from '../util/env.ts';
import { refusal } from '../util/errors.ts';
import { webFetch } from '../util/network.ts';
import { SECOND_MS } from '../util/time.ts';
import { isWebhookSecret, SECRET_FORM, type Webhook } from './config/webhook.ts';

/** It follows no redirect. Bad settings throw CONFIGURATION_INVALID, under the name of their `key`. */
export function signedPostTo(
  { url, secret, fence }: Webhook,
  key: string,
  extra: Readonly<Record<string, string>> = {},
) {
  const parsed = URL.parse(expand(url));
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password)
    throw refusal('CONFIGURATION_INVALID', `${key}.url must be an http or https URL, without a user or password`);
  const secrets = secret.map(expand);
  if (!secrets.every(isWebhookSecret)) throw refusal('CONFIGURATION_INVALID', `${key}.secret ${SECRET_FORM}`);
  const signers = secrets.map((each) => new Signer(each));

  return function post(id: string, body: string, signal: AbortSignal): Promise<Response> {
    const now = new Date();
    const headers = new Headers(extra);
    headers.set('content-type', 'application/json');
    headers.set('webhook-id', id);
    headers.set('webhook-timestamp', String(Math.floor(now.getTime() / SECOND_MS)));
    headers.set('webhook-signature', signers.map((signer) => signer.sign(id, now, body)).join(' '));
    return webFetch(parsed, { method: 'POST', headers, body, redirect: 'manual', signal }, fence);
  };
}
