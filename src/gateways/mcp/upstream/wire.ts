/** What both transports over HTTP share: the server's URL, the account's token, and what a refusal means. */
import type { Config, Service } from '../../../deployment/config/config.ts';
import type { Outbound, OutboundError, OutboundRequest } from '../../../deployment/outbound.ts';
import type { Signer } from '../../../deployment/signer.ts';
import { ProcuraError, refusal } from '../../../util/errors.ts';
import { takesLogin, urlOf } from '../oauth/target.ts';
import { discard, type Response } from './response.ts';
import type { Failure } from './transport.ts';

export const POST = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

export const BROKEN: Failure = { why: 'closed the connection before it replied', neverLeft: false };

const MAX_REDIRECTS = 5;

/** The account that requests are made with. */
export interface Bearer {
  /** A token that is good now, or none for an open server. Throws ACCOUNT_NOT_CONNECTED or SERVICE_UNAVAILABLE. */
  token(mayRefresh?: boolean): Promise<string | undefined>;
  /** The server has answered 401 to this token, or to none. */
  refuse(token: string | undefined): void;
  /** Says where to connect. `what` became of an earlier login. */
  missing(what?: string, scope?: string): ProcuraError;
}

/** Who a connection speaks as. Without a store there is neither. */
export interface Credentials<Account extends Bearer = Bearer> {
  /** Signs the assertions. */
  readonly signer?: Signer | undefined;
  readonly account?: Account | undefined;
}

export interface WireRequest extends Omit<OutboundRequest, 'url'> {
  /** In place of the service's own. */
  readonly url?: URL | undefined;
  /** A session can do without it, so its 401 says nothing of the token. */
  readonly isOptional?: boolean;
  /** Asked before a call is sent again with a new token. */
  readonly mayGoOn?: (() => Promise<boolean>) | undefined;
}

const unsent = (error: ProcuraError): Failure => ({ why: 'was not sent the request', neverLeft: true, error });

/** What it means that `send` has thrown. */
export function failureOf(error: unknown): Failure {
  if (error instanceof ProcuraError) return unsent(error);
  const { code, mayHaveLeft = true } = error as OutboundError;
  return mayHaveLeft ? BROKEN : { why: `could not be reached${code ? ` (${code})` : ''}`, neverLeft: true };
}

export class Wire {
  /** Where the service's URL has led. Its origin never changes. */
  url: URL;
  readonly #service: Service;
  readonly #account: Bearer | undefined;
  readonly #outbound: Promise<Outbound>;

  constructor(service: Service, config: Config, { signer, account }: Credentials) {
    this.url = new URL(urlOf(service));
    this.#service = service;
    this.#account = account;
    // The HTTP client is slow to load, and a gateway to a process must not wait for it.
    this.#outbound = import('../../../deployment/outbound.ts').then(({ outboundOf }) =>
      outboundOf(service, config, signer),
    );
  }

  /** A server that answers 401 has done nothing, so the request goes once more, with the token that is good now. */
  async send(request: WireRequest): Promise<Response> {
    const account = this.#account;
    // A client kills a gateway that is slow to end, which in the middle of a refresh would lose the new token.
    const token = await account?.token(request.method !== 'DELETE');
    const response = await this.#follow(request, token);
    if (!account || request.isOptional || !this.#asksForLogin(response, token)) return response;
    discard(response);
    account.refuse(token);
    const next = await account.token();
    if (next === undefined) throw account.missing();
    if ((await request.mayGoOn?.()) === false) throw refusal('CALL_CANCELLED', 'it was stopped before it left again');
    const repeated = await this.#follow(request, next);
    if (repeated.statusCode !== 401) return repeated;
    discard(repeated);
    throw account.missing('is refused by the server');
  }

  /** Why a request had no effect, if its status shows that. */
  turnedDown(response: Response): Failure | undefined {
    const { statusCode, headers } = response;
    const challenge = String(headers['www-authenticate']);
    const { name } = this.#service;
    if (!this.#account && takesLogin(this.#service) && this.#asksForLogin(response))
      return unsent(refusal('ACCOUNT_NOT_CONNECTED', `the server of ${name} needs a login (HTTP 401)`));
    if (statusCode === 403 && this.#account && challenge.includes('insufficient_scope'))
      return unsent(this.#account.missing('lacks a scope', /\bscope="([\w .:/-]{1,256})"/.exec(challenge)?.[1]));
    const why = new Map([
      [401, "refused the gateway's credentials"],
      [403, 'forbids the request'],
      [429, 'takes no more requests for now'],
    ]).get(statusCode);
    return why === undefined ? undefined : { why: `${why} (HTTP ${statusCode})`, neverLeft: true };
  }

  async close(): Promise<void> {
    await (await this.#outbound).close();
  }

  /** Where a service sends headers of its own, a bare 401 is more likely about a key among them. */
  #asksForLogin({ statusCode, headers }: Response, token?: string): boolean {
    const { oauth, headers: own = {} } = this.#service;
    const isBearer = /\bbearer\b/i.test(String(headers['www-authenticate']));
    return statusCode === 401 && Boolean(token || oauth || isBearer || Object.keys(own).length === 0);
  }

  /** Follows redirects within the origin. After any but 307 and 308 a call may have run, so it is not sent again. */
  async #follow({ url: given, ...request }: WireRequest, token: string | undefined): Promise<Response> {
    const outbound = await this.#outbound;
    const headers = { ...request.headers, authorization: token && `Bearer ${token}` };
    let url = given ?? this.url;
    for (let count = 0; ; count++) {
      const response = await outbound.request({ ...request, headers, url });
      const { statusCode, headers: answered } = response;
      const isMoved = [307, 308, ...(request.call ? [] : [301, 302])].includes(statusCode);
      const next = isMoved && typeof answered.location === 'string' ? URL.parse(answered.location, url.href) : null;
      if (next?.origin !== this.url.origin || count === MAX_REDIRECTS) {
        if (!given && request.method === 'POST' && statusCode === 200) this.url = url;
        return response;
      }
      discard(response);
      url = next;
    }
  }
}
