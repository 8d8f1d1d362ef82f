/** What every request of Procura's has in common: it says who sends it, and it takes the environment's proxy. */

import { isIPv4 } from 'node:net';
import type { Dispatcher } from 'undici';
import type { Fence } from './fence.ts';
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

const unfenced = new Map<string | undefined, Dispatcher>();
const fenced = new WeakMap<Fence, typeof unfenced>();

/** `fetch`, for an address that an operator has configured, or with `fence` a tenant. Then it follows no redirect. */
export async function webFetch(address: string | URL, init: RequestInit = {}, fence?: Fence): Promise<Response> {
  const headers = new Headers(init.headers);
  if (!headers.has('user-agent')) headers.set('user-agent', USER_AGENT);
  const url = new URL(address);
  const proxy = proxyFor(url);
  if (!proxy && !fence) return fetch(address, { ...init, headers });
  await fence?.check(url.hostname, proxy).catch((cause) => Promise.reject(new TypeError('fetch failed', { cause })));
  const undici = await import('undici');
  const direct = fence ? { connect: { lookup: fence.lookup } } : {};
  const dispatchers = (fence ? fenced.get(fence) : unfenced) ?? new Map();
  const dispatcher =
    dispatchers.get(proxy) ??
    (proxy ? new undici.EnvHttpProxyAgent({ ...throughProxy(proxy), ...direct }) : new undici.Agent(direct));
  dispatchers.set(proxy, dispatcher);
  if (fence) fenced.set(fence, dispatchers);
  const options = {
    ...(init as object),
    ...(fence && { redirect: 'manual' as const }),
    headers: [...headers],
    dispatcher,
  };
  // Node's own fetch may be of another version than this dispatcher.
  return undici.fetch(address, options) as Promise<Response>;
}
