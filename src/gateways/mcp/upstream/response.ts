import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import type { Dispatcher } from 'undici';
import { MAX_REPLY_BYTES, readOutputs, type Unusable } from '../framing.ts';
import type { Message } from '../jsonrpc.ts';
import type { TransportEvents } from './transport.ts';

const LARGE_BYTES = 256 * 1024;
const MAX_LARGE = 4;
const LOOK_EVERY_MS = 20;

export type Response = Dispatcher.ResponseData;

/** Where a stream of events has got to, and how long its server wants a reader to wait before coming back. */
export interface Position {
  lastEventId?: string;
  retryMs?: number;
  /** Is told where to post, by a server of the SSE transport. */
  onEndpoint?(url: string): void;
}

export const isStream = ({ statusCode, headers }: Response): boolean =>
  statusCode === 200 && /^text\/event-stream/i.test(String(headers['content-type']));

export const discard = ({ body }: Response): void => void body.dump().catch(() => {});

/** It is no closure, which would keep a reply in memory for as long as its timer runs. */
export const cut = (response: Response | undefined) => void response?.body.on('error', () => {}).destroy();

/** The parser holds back a CR that ends a chunk, in case an LF follows, and with it the event that the CR ends. */
function lineFeeds(): (chunk: string) => string {
  let isAfterCr = false;
  return (chunk) => {
    const rest = isAfterCr && chunk.startsWith('\n') ? chunk.slice(1) : chunk;
    if (chunk !== '') isAfterCr = chunk.endsWith('\r');
    return rest.replace(/\r\n?/g, '\n');
  };
}

/** Holds back the responses of one server: all while its client is behind, and all but a few of the large ones. */
export class ReadThrottle {
  readonly #whenWanted: TransportEvents['whenWanted'];
  /** Those in the middle of a large message, oldest first. */
  readonly #large = new Set<Response>();

  constructor(whenWanted?: TransportEvents['whenWanted']) {
    this.#whenWanted = whenWanted;
  }

  /** Resolves when a response that is `bytes` into a message may be read further. */
  async after(response: Response, bytes: number): Promise<void> {
    if (bytes > LARGE_BYTES) this.#large.add(response);
    const isQueued = () => this.#large.has(response) && [...this.#large].indexOf(response) >= MAX_LARGE;
    while (isQueued() && !response.body.destroyed) await sleep(LOOK_EVERY_MS);
    await this.#whenWanted?.();
  }

  leave(response: Response): void {
    this.#large.delete(response);
  }
}

/** Reads the messages of a response, which is one JSON text or a stream of events, until it ends or breaks. */
export async function readResponse(
  response: Response,
  onOutput: (output: Message | Unusable) => void,
  position: Position = {},
  throttle = new ReadThrottle(),
): Promise<'ended' | 'broken' | 'too_large'> {
  const take = (text: string) => {
    for (const output of readOutputs(text)) onOutput(output);
  };
  let bytes = 0;
  let whole = '';
  const parser = createParser({
    onEvent({ id, event = 'message', data }) {
      bytes = 0;
      if (id) position.lastEventId = id;
      if (event === 'message') take(data);
      else if (event === 'endpoint') position.onEndpoint?.(data);
    },
    onComment(comment) {
      // Keep-alives must not add up to a large message.
      bytes = Math.max(0, bytes - comment.length - ': \r\n\r\n'.length);
    },
    onRetry(ms) {
      position.retryMs = ms;
    },
  });
  const decoder = new TextDecoder();
  const withLineFeeds = lineFeeds();
  const hasEvents = isStream(response);
  try {
    for await (const chunk of response.body) {
      bytes += chunk.length;
      if (bytes > MAX_REPLY_BYTES) return 'too_large';
      await throttle.after(response, bytes);
      const text = decoder.decode(chunk, { stream: true });
      if (hasEvents) parser.feed(withLineFeeds(text));
      else whole += text;
      if (bytes <= LARGE_BYTES) throttle.leave(response);
    }
  } catch {
    return 'broken';
  } finally {
    throttle.leave(response);
  }
  take(whole);
  return 'ended';
}
