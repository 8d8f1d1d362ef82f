import { Webhook as Signer } from 'standardwebhooks';
import { isWebhookSecret, SECRET_FORM, type Webhook } from '../../deployment/config/webhook.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { expand } from '../../util/env.ts';
import { errorCode, refusal } from '../../util/errors.ts';
import { webFetch } from '../../util/network.ts';
import { VERSION } from '../../util/package.ts';
import { HOUR_MS, SECOND_MS } from '../../util/time.ts';
import type { Channel, Failure } from './channel.ts';
import { type Message, messageFor } from './event.ts';

const MAX_PAUSE_MS = HOUR_MS;
const THROTTLE_MS = SECOND_MS;
const OVERLOADED = [429, 502, 503, 504];

export function webhookChannel(tenant: Tenant, settings: Webhook): Channel {
  const post = posterTo(settings);
  return {
    name: 'webhook',
    atOnce: 8,
    address: async (news) => (news.kind === 'answer' ? undefined : news),
    async send(notice, signal) {
      const message = await messageFor(tenant, notice);
      return message && ((await post(message, signal)) ?? {});
    },
  };
}

/** The other end of a webhook, as Standard Webhooks describes it. Bad settings throw CONFIGURATION_INVALID. */
function posterTo({ url, secret }: Webhook) {
  const parsed = URL.parse(expand(url));
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password)
    throw refusal('CONFIGURATION_INVALID', 'webhook.url must be an http or https URL, without a user or password');
  const secrets = secret.map(expand);
  if (!secrets.every(isWebhookSecret)) throw refusal('CONFIGURATION_INVALID', `webhook.secret ${SECRET_FORM}`);
  const signers = secrets.map((each) => new Signer(each));

  /** One attempt. It follows no redirect, and reads nothing of the answer but its head. */
  return async function post({ id, body }: Message, signal: AbortSignal): Promise<Failure | undefined> {
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'user-agent': `procura/${VERSION}`,
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / SECOND_MS)),
      'webhook-signature': signers.map((signer) => signer.sign(id, now, body)).join(' '),
    };
    try {
      const response = await webFetch(parsed, { method: 'POST', headers, body, redirect: 'manual', signal });
      void response.body?.cancel().catch(() => {});
      if (response.ok) return undefined;
      return { why: `answered ${response.status}`, pauseMs: pauseOf(response), isGone: response.status === 410 };
    } catch (error) {
      const code = errorCode((error as Error).cause);
      return { why: `could not be reached${code ? ` (${code})` : ''}` };
    }
  };
}

function pauseOf({ status, headers }: Response): number {
  const after = headers.get('retry-after') ?? '';
  const askedMs = /^\d+$/.test(after) ? Number(after) * SECOND_MS : Date.parse(after) - Date.now();
  if (askedMs > 0) return Math.min(askedMs, MAX_PAUSE_MS);
  return OVERLOADED.includes(status) ? THROTTLE_MS : 0;
}
