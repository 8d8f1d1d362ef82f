/** The JSON at a URL that a client names. A stranger can name any, so the work is bounded, and a failure says little. */
import { boundedCache } from '../../util/cache.ts';
import { type Json, parseJson } from '../../util/json.ts';
import { MINUTE_MS, SECOND_MS } from '../../util/time.ts';
import { OAuthError } from '../identity/error.ts';

const MAX_LENGTH = 16 * 1024;
const MAX_FETCHING = 32;
const KEPT_MS = 5 * MINUTE_MS;
const FAILURE_KEPT_MS = 2 * SECOND_MS;
const ANSWER_WITHIN_MS = 5 * SECOND_MS;

/** These agents try no other way to log in, so a server that cannot reach the internet takes them to say what they have. */
const CODING_AGENTS = new Map([
  ['https://claude.ai/oauth/claude-code-client-metadata', 'Claude Code'],
  ['https://chatgpt.com/oauth/codex/client.json', 'Codex'],
]);
const CALLBACKS = ['http://localhost/callback', 'http://127.0.0.1/callback'];

const unreadable = () =>
  new OAuthError(
    'temporarily_unavailable',
    `the client's metadata could not be read. It must be JSON of up to ${MAX_LENGTH / 1024} KiB, at a public address, with no redirect. Or an operator can list its redirect_uris under clients`,
    400,
  );

export class Documents {
  readonly #kept = boundedCache<{ document: Promise<Json>; untilMs: number }>(1000);
  #fetching = 0;

  /** The origin of `trusted` may be internal. */
  read(url: string, trusted: string | undefined): Promise<Json> {
    const key = `${trusted} ${url}`;
    const kept = this.#kept.get(key);
    if (kept && performance.now() < kept.untilMs) return kept.document;
    if (this.#fetching >= MAX_FETCHING)
      throw new OAuthError('temporarily_unavailable', "too many clients' metadata is being read", 503);
    this.#fetching++;
    const entry = {
      untilMs: performance.now() + KEPT_MS,
      document: fetchDocument(url, trusted)
        .catch(() => {
          const client_name = CODING_AGENTS.get(url);
          if (client_name) return { client_id: url, client_name, redirect_uris: CALLBACKS };
          entry.untilMs = performance.now() + FAILURE_KEPT_MS;
          throw unreadable();
        })
        .finally(() => this.#fetching--),
    };
    this.#kept.set(key, entry);
    return entry.document;
  }
}

async function fetchDocument(url: string, trusted: string | undefined): Promise<Json> {
  const { CheckedFetcher } = await import('../../gateways/mcp/oauth/reach.ts');
  const reach = new CheckedFetcher({ server: url, issuer: trusted, wasInternal: false, withinMs: ANSWER_WITHIN_MS });
  const response = await reach.fetch(url, { headers: { accept: 'application/json' } });
  const text = await response.text();
  if (response.status !== 200 || text.length > MAX_LENGTH) throw unreadable();
  return parseJson(text, 16);
}
