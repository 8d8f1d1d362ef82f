/** Direct messages in Slack, through its own client. */
import { type KnownBlock, LogLevel, type RichTextText, WebClient } from '@slack/web-api';
import type { Slack } from '../../deployment/config/notices.ts';
import { isProtected } from '../../deployment/config/serve.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { webFetch } from '../../util/network.ts';
import { HOUR_MS, SECOND_MS } from '../../util/time.ts';
import type { Failure } from './channel.ts';
import type { Letter } from './letter.ts';
import type { Courier } from './people.ts';
import { escaped, spelled } from './request.ts';

/** Slack's errors that no later attempt at the same message would escape. */
const FINAL =
  /^(channel_not_found|user_not_found|user_disabled|cannot_dm_bot|is_archived|message_not_found|cant_update_message|edit_window_closed|invalid_blocks\w*|msg_\w*too_long)$/;

/** What Slack would read as a mention, a link or an entity, if any client ever looked for those in a text element. */
const SPECIAL = /<(?=[!@#]|[a-z]+:)|&(?=amp;|lt;|gt;)/gi;

const inert = (text: string): string => spelled(text).replace(SPECIAL, escaped);

/** Rich text has an element of its own for each mention, link and emoji. A text element is shown as it is. */
const literal = (text: string): RichTextText => ({ type: 'text', text });

const sentence = (text: string): KnownBlock => ({
  type: 'rich_text',
  elements: [{ type: 'rich_text_section', elements: [literal(inert(text))] }],
});

/** `text` is only what a notification shows. */
const message = (text: string, blocks: KnownBlock[]) => ({
  text: spelled(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;'),
  blocks,
  parse: 'none' as const,
});

/** A message cannot know what has changed since it was sent. */
const CAVEAT =
  'An approved call runs only if its facts are unchanged, and its budget and the policy still allow it. ' +
  'The console says whether it would now.';

function blocksOf({ title, lead, rows, whole, answerable, url }: Letter, takesAnswers: boolean): KnownBlock[] {
  const lines = (whole ?? rows).filter(([, value]) => value).map(([label, value]) => inert(`${label}: ${value}`));
  const button = (verdict: string, text: string, style: 'primary' | 'danger') =>
    ({
      type: 'button',
      action_id: verdict,
      text: { type: 'plain_text', text },
      style,
      value: JSON.stringify(answerable),
    }) as const;
  const buttons = [button('approved', 'Approve', 'primary'), button('rejected', 'Reject', 'danger')];
  const hasButtons = takesAnswers && answerable !== undefined;
  const blocks: (KnownBlock | false)[] = [
    {
      type: 'rich_text',
      elements: [{ type: 'rich_text_section', elements: [{ ...literal(inert(title)), style: { bold: true } }] }],
    },
    lines.length > 0 && {
      type: 'rich_text',
      elements: [{ type: 'rich_text_preformatted', elements: [literal(lines.join('\n'))] }],
    },
    sentence(lead),
    hasButtons && sentence(CAVEAT),
    hasButtons && { type: 'actions', elements: buttons },
    {
      type: 'rich_text',
      elements: [{ type: 'rich_text_section', elements: [{ type: 'link', url, text: 'Open the console' }] }],
    },
  ];
  return blocks.filter((block) => block !== false);
}

/** Bad settings throw CONFIGURATION_INVALID. A client makes one attempt, and follows no redirect. */
function clientsFor({ url, token, fence }: Slack): (signal: AbortSignal) => WebClient {
  const [slackApiUrl, secret] = [expand(url), expand(token)];
  if (!isProtected(slackApiUrl)) throw refusal('CONFIGURATION_INVALID', 'slack.url must be https, except on loopback');
  const silent = () => {};
  // The client's own log would go to standard output, which belongs to results and to JSON-RPC.
  const logger = { debug: silent, info: silent, warn: silent, error: silent, setLevel: silent, setName: silent };
  return (signal) =>
    new WebClient(secret, {
      slackApiUrl,
      logger: { ...logger, getLevel: () => LogLevel.ERROR },
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
      fetch: (address, init) => webFetch(address, { ...(init as RequestInit), redirect: 'manual', signal }, fence),
    });
}

function failureOf(error: unknown): Failure {
  const { retryAfter, statusCode, data } = error as {
    retryAfter?: number;
    statusCode?: number;
    data?: { error?: string };
  };
  if (retryAfter !== undefined)
    return { why: 'asks for a pause', pauseMs: Math.min(Math.max(retryAfter, 1) * SECOND_MS, HOUR_MS) };
  if (data) {
    const code = /^\w{1,64}$/.test(data.error ?? '') ? (data.error as string) : 'an error';
    return { why: `answered ${code}`, isFinal: FINAL.test(code) };
  }
  return { why: statusCode ? `answered ${statusCode}` : 'could not be reached' };
}

export function slackCourier(settings: Slack): Courier {
  const clientWith = clientsFor(settings);
  return {
    name: 'slack',
    atOnce: 4,
    remindMs: settings.remind || undefined,
    canEdit: true,
    addressOf: ({ slack }) => slack,
    async deliver(letter, { address, earlier }, signal) {
      const { chat } = clientWith(signal);
      const content = message(letter.title, blocksOf(letter, settings.signing_secret !== undefined));
      try {
        if (earlier) {
          const [channel = '', ts = ''] = earlier.split(' ');
          await chat.update({ channel, ts, ...content });
          return earlier;
        }
        const plain = { mrkdwn: false, unfurl_links: false, unfurl_media: false };
        const { channel, ts } = await chat.postMessage({ channel: address, ...content, ...plain });
        return `${channel} ${ts}`;
      } catch (error) {
        return failureOf(error);
      }
    },
  };
}

/** Shows one person a line that nobody else sees. False if Slack did not take it. */
export const whisper = (settings: Slack, to: { channel: string; user: string }, text: string, signal: AbortSignal) =>
  clientsFor(settings)(signal)
    .chat.postEphemeral({ ...to, ...message(text, [sentence(text)]) })
    .then(Boolean, () => false);
