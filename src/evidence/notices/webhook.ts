import type { Webhook } from '../../deployment/config/webhook.ts';
import { signedPostTo } from '../../deployment/signed-post.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { errorCode } from '../../util/errors.ts';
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

/** The other end of a webhook. Bad settings throw CONFIGURATION_INVALID. */
function posterTo(settings: Webhook) {
  const signedPost = signedPostTo(settings, 'webhook');

  /** One attempt. It reads nothing of the answer but its head. */
  return async function post({ id, body }: Message, signal: AbortSignal): Promise<Failure | undefined> {
    try {
      const response = await signedPost(id, body, signal);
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
