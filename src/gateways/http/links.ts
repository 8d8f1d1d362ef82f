/** Has the URLs in a reply lead through the gateway. A client that followed one to the API would take its token there. */

import { findRoute } from '../../core/request/route.ts';
import type { Tool } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import { expand } from '../../util/env.ts';
import { refusal } from '../../util/errors.ts';
import { type Answer, formatOf } from './answer.ts';

/** The request that a reply is for. */
export interface Asked {
  readonly service: Service;
  readonly tool: Tool;
  /** Where its caller reaches the service, with no closing slash. */
  readonly gateway: string;
  /** Below that. */
  readonly path: string;
}

const LOCATION = /^(.+-)?location$/;
const LINK = /<([^<>]*)>((?:[^<"]|"[^"]*")*)/g;
const TURNS_PAGE = /;\s*rel\s*=\s*("[^"]*)?\b(next|prev|previous|first|last)\b/i;
/** As in `"next_page_url": "…"`, `"@odata.nextLink": "…"` and `"next": { "href": "…"`. */
const PAGE_MEMBER =
  /("(?:@odata\.)?(?:next|prev|previous|first|last)(?:_?page)?(?:_?(?:url|uri|link))?"\s*:\s*(?:\{\s*"(?:href|url|uri)"\s*:\s*)?)("https?:[^"\s]*")/gi;

/** Where a tool's requests go, with no closing slash. */
export function baseOf({ name, api = '' }: Service, tool?: Tool): string {
  const base = expand(tool?.http?.api ?? api);
  if (!/^https?:\/\/[^?#]+$/.test(base) || !URL.canParse(base))
    throw refusal('CONFIGURATION_INVALID', `the api of ${name} must be an http or https URL with no query`);
  return new URL(base).href.replace(/\/$/, '');
}

export function throughGateway({ status, headers: given, body }: Answer, asked: Asked): Answer {
  const headers = { ...given };
  const inLink = (_: string, url: string, terms: string) =>
    `<${redirected(url, asked, TURNS_PAGE.test(terms))}>${terms}`;
  for (const [name, value] of Object.entries(given)) {
    if (name === 'link') headers.link = [value].flat().join(', ').replace(LINK, inLink);
    else if (LOCATION.test(name) && typeof value === 'string') headers[name] = redirected(value, asked, false);
  }
  if (!body || body.rest || status === 206 || formatOf(given) !== 'json' || given['content-encoding'])
    return { status, headers, body };

  // As Latin-1, no other byte changes.
  const text = Buffer.concat(body.chunks).toString('latin1');
  const changed = text.replace(PAGE_MEMBER, (whole, name: string, quoted: string) => {
    const url = quoted.slice(1, -1).replaceAll('\\/', '/').replaceAll('\\u0026', '&');
    const own = /^[!-[\]-~]+$/.test(url) ? redirected(url, asked, false) : url;
    return own === url ? whole : name + JSON.stringify(own);
  });
  if (changed === text) return { status, headers, body };
  headers['content-length'] = String(changed.length);
  return { status, headers, body: { chunks: [Buffer.from(changed, 'latin1')] } };
}

/** A URL of another site stays as it is, unless it turns a page. */
function redirected(reference: string, { service, tool, gateway, path }: Asked, turnsPage: boolean): string {
  const own = baseOf(service, tool);
  if (!URL.canParse(reference, own + path)) return reference;
  const { origin, pathname, search, hash } = new URL(reference, own + path);
  const base = [own, ...(tool.http?.api ? [baseOf(service)] : [])].find((each) =>
    `${origin}${pathname}/`.startsWith(`${each}/`),
  );
  const below = base === undefined ? undefined : `${origin}${pathname}`.slice(base.length);
  const isDeclared = below !== undefined && findRoute(service.tools.values(), 'GET', below.slice(1).split('/'));
  // GitHub gives the next page of `/repos/OWNER/NAME/issues` as `/repositories/ID/issues`, which no grant names.
  if (turnsPage && !isDeclared) return gateway + path + search;
  return isDeclared || (below !== undefined && URL.canParse(reference)) ? gateway + below + search + hash : reference;
}
