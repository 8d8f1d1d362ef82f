/** What every request of Procura's has in common: it says who sends it, and it takes the environment's proxy. */
import { isIPv4 } from 'node:net';
import type { Dispatcher } from 'undici';
import { VERSION } from './package.ts';

export const USER_AGENT = `procura/${VERSION}`;

export const isLoopback = (hostname: string): boolean =>
  hostname === 'localhost' || hostname === '[::1]' || (isIPv4(hostname) && hostname.startsWith('127.'));

/** The proxy that the environment names for a URL, before `NO_PROXY` is read. This machine is never reached through one. */
export function proxyFor({ protocol, hostname }: URL): string | undefined {
  if (isLoopback(hostname) || hostname.endsWith('.localhost')) return undefined;
  const { env } = process;
  const proxy = protocol === 'https:' ? env.https_proxy || env.HTTPS_PROXY : env.http_proxy || env.HTTP_PROXY;
  if (!proxy) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

/** For undici's `EnvHttpProxyAgent`, which reads `NO_PROXY`. Proxies tend to refuse a tunnel for plain http. */
export const throughProxy = (proxy: string) => ({ httpProxy: proxy, httpsProxy: proxy, proxyTunnel: false });

const dispatchers = new Map<string, Dispatcher>();

/** `fetch`, for an address that an operator has configured. */
export async function webFetch(address: string | URL, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  if (!headers.has('user-agent')) headers.set('user-agent', USER_AGENT);
  const proxy = proxyFor(new URL(address));
  if (!proxy) return fetch(address, { ...init, headers });
  const undici = await import('undici');
  const dispatcher = dispatchers.get(proxy) ?? new undici.EnvHttpProxyAgent(throughProxy(proxy));
  dispatchers.set(proxy, dispatcher);
  // Node's own fetch may be of another version than this dispatcher.
  return undici.fetch(address, { ...(init as object), headers: [...headers], dispatcher }) as Promise<Response>;
}
