/** Requests to the URLs that a server names. Its operator chose the server, and nobody chose these. */
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import { rootCertificates } from 'node:tls';
import { Agent, EnvHttpProxyAgent } from 'undici';
import { isProtected } from '../../../deployment/config/serve.ts';
import { bare, isInternal } from '../../../util/addresses.ts';
import { getOrInsert } from '../../../util/cache.ts';
import { errorCode, ProcuraError, refusal } from '../../../util/errors.ts';
import type { Fence } from '../../../util/fence.ts';
import { isLoopback, proxyFor, throughProxy, USER_AGENT } from '../../../util/network.ts';
import { readAtMost } from '../../../util/response.ts';
import { SECOND_MS } from '../../../util/time.ts';

const MAX_ANSWER_BYTES = 256 * 1024;
const ANSWER_WITHIN_MS = 30 * SECOND_MS;

export interface ReachOptions {
  /** The MCP server, as it is configured. */
  readonly server: string;
  /** An issuer that the operator has named. Its origin may be anywhere. */
  readonly issuer?: string | undefined;
  /** Whether the server's name was an internal one when the person logged in. It cannot become one later. */
  readonly wasInternal?: boolean | undefined;
  /** The service's own certificates. */
  readonly tls?: { ca?: Buffer | undefined; cert?: Buffer | undefined; key?: Buffer | undefined };
  /** A tenant chose the server, so neither that nor an issuer vouches for an internal address. */
  readonly fence?: Fence | undefined;
  readonly withinMs?: number;
  readonly lookUp?: (hostname: string) => Promise<LookupAddress[]>;
}

const refused = (why: string) => refusal('LOGIN_FAILED', why);

/** Each name is looked up once, and a connection goes only to the addresses that were checked. */
export class CheckedFetcher {
  /** The first URL that was refused. The SDK takes a failed request for a missing document, and tries elsewhere. */
  refusal: ProcuraError | undefined;
  readonly #options: ReachOptions;
  readonly #server: URL;
  readonly #found = new Map<string, Promise<LookupAddress[]>>();

  constructor(options: ReachOptions) {
    this.#options = options;
    this.#server = new URL(options.server);
  }

  async isServerInternal(): Promise<boolean> {
    const found = await this.#addressesOf(this.#server.hostname);
    return this.#options.wasInternal !== false && found.length > 0 && found.every(({ address }) => isInternal(address));
  }

  /** The addresses at which a URL may be opened. None if its name is not known here, which a proxy may know. */
  async check(url: URL): Promise<LookupAddress[]> {
    const refuse = (why: string) => {
      this.refusal ??= refused(why);
      return this.refusal;
    };
    if (!isProtected(url.href) || url.username || url.password)
      throw refuse('the server names a URL that is neither https nor on loopback, so Procura does not open it');
    const found = await this.#addressesOf(url.hostname);
    const { fence } = this.#options;
    if (fence && (found.length === 0 || !found.every(({ address }) => fence.allows(address))))
      throw refuse(`${url.origin} is unknown or an internal address, so Procura does not open it`);
    const allowed = await this.#allowed(url, found);
    if (allowed.length > 0 || (found.length === 0 && url.protocol === 'https:')) return allowed;
    throw refuse(
      `the server names ${url.origin}, which is an internal address, so Procura does not open it.\nIf that is your own authorization server, name it in the service's "oauth.issuer".`,
    );
  }

  async #allowed({ origin, hostname }: URL, found: LookupAddress[]): Promise<LookupAddress[]> {
    const { issuer } = this.#options;
    if (issuer !== undefined && new URL(issuer).origin === origin) return found;
    if (!found.some(({ address }) => isInternal(address))) return found;
    const own = this.#server.hostname;
    if (!(await this.isServerInternal())) return [];
    if (hostname === own) return found;
    // Whoever runs a server may also answer for its name, so a name vouches for no other spelling of its address.
    if (!isIP(bare(own)) && !isLoopback(own)) return [];
    if (!isIP(bare(hostname)) && !isLoopback(hostname)) return [];
    const home = (await this.#addressesOf(own)).map(({ address }) => address);
    return found.filter(({ address }) => home.includes(address));
  }

  #addressesOf(hostname: string): Promise<LookupAddress[]> {
    const address = bare(hostname);
    if (isIP(address)) return Promise.resolve([{ address, family: isIP(address) }]);
    const { lookUp = (name: string) => lookup(name, { all: true }) } = this.#options;
    return getOrInsert(this.#found, hostname, () => lookUp(hostname).catch(() => []));
  }

  /** It follows no redirect. The SDK follows one within an origin, by calling this again. */
  readonly fetch = async (address: string | URL, init: RequestInit = {}): Promise<Response> => {
    const url = new URL(address);
    const dispatcher = this.#dispatcherFor(url, await this.check(url));
    try {
      const { statusCode, headers, body } = await dispatcher.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method: init.method ?? 'GET',
        headers: { ...Object.fromEntries(new Headers(init.headers)), 'user-agent': USER_AGENT },
        body: init.body?.toString(),
        signal: AbortSignal.timeout(this.#options.withinMs ?? ANSWER_WITHIN_MS),
      });
      const bytes = await readAtMost(body, MAX_ANSWER_BYTES);
      if (!bytes) throw refused(`the answer of ${url.origin} is larger than ${MAX_ANSWER_BYTES / 1024} KiB`);
      const kept = typeof headers.location === 'string' ? { location: headers.location } : undefined;
      return new Response(new TextDecoder().decode(bytes) || null, { status: statusCode, headers: kept });
    } catch (error) {
      if (error instanceof ProcuraError) throw error;
      const code = errorCode(error)?.match(/^[A-Z][A-Z\d_]{0,63}$/)?.[0];
      throw refused(`${url.origin} did not answer${code ? ` (${code})` : ''}`);
    } finally {
      await dispatcher.destroy();
    }
  };

  #dispatcherFor(url: URL, addresses: LookupAddress[]) {
    const checked: LookupFunction = (_, { all }, done) => {
      const [first] = addresses;
      if (!first) done(Object.assign(new Error('no address'), { code: 'ENOTFOUND' }), '');
      else if (all) done(null, addresses);
      else done(null, first.address, first.family);
    };
    const { ca, cert, key } = this.#options.tls ?? {};
    // A client certificate says who Procura is, so only the server itself is shown it.
    const isServer = url.origin === this.#server.origin;
    const requestTls = { ca: ca && (isServer ? ca : [...rootCertificates, ca]), ...(isServer && { cert, key }) };
    const connect = { ...requestTls, lookup: checked };
    const proxy = proxyFor(url);
    return proxy ? new EnvHttpProxyAgent({ ...throughProxy(proxy), connect }) : new Agent({ connect });
  }
}
