/** `{ url: ARGUMENT }`: an absolute URL of any scheme. */
import { pathToFileURL } from 'node:url';
import { decodeSegment, isDotSegment, isWeb, resourceAt, splitUri } from '../../core/grants/resource.ts';
import type { Scope } from '../../core/request/resolver.ts';
import { argumentPath, strict } from '../../util/fields.ts';
import { type FileUse, type Located, locatePath, startsWith } from '../file.ts';
import { locatorOptions, resolverOf } from './locator.ts';

const MAX_URL_LENGTH = 65_536;

export const url = strict({ url: argumentPath, ...locatorOptions }).transform(({ url: argument, ...options }) =>
  resolverOf({ kind: 'url', argument, shape: undefined, locate: locateAway, ...options }),
);

export const mayBeThisMachine = ({ hostname }: URL): boolean =>
  /^((.*\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f\w\w:\w+\])\.?$/i.test(hostname);

/** Any name can be made to lead to loopback, so a console there is told by its port alone. */
export function isConsole(url: URL, { consoleUrl }: Scope): boolean {
  if (!consoleUrl || !isWeb(url.protocol)) return false;
  const own = new URL(consoleUrl());
  if (mayBeThisMachine(own)) return url.port === own.port && (own.port !== '' || mayBeThisMachine(url));
  return url.port === own.port && url.hostname.replace(/\.$/, '') === own.hostname;
}

function locateAway(text: string, use: FileUse, scope: Scope): Located {
  const located = locateUrl(text, use);
  const url = new URL(text);
  if (!isConsole(url, scope) || !/^\/(console(\/|$)|$)/.test(url.pathname)) return located;
  return {
    ...located,
    resources: located.resources.map((each) => ({ ...each, forbidden: "is Procura's own console" })),
  };
}

/** The resource leaves out the user, the query and the fragment: they locate nothing, and often hold secrets. */
export function locateUrl(text: string, use: FileUse): Located {
  if (text.length > MAX_URL_LENGTH) throw new RangeError(`is longer than ${MAX_URL_LENGTH} characters`);
  if (!URL.canParse(text)) throw new RangeError('is not an absolute URL');
  const url = new URL(text);
  if (url.protocol === 'file:') {
    const { value, resources } = locatePath(text, use);
    return { value: pathToFileURL(value).href, resources };
  }
  // Only web URLs have one agreed normal form. Any other belongs to its server, and is left as it is.
  const isNormalised = isWeb(url.protocol);
  const value = isNormalised ? url.href : text;
  const written = isNormalised ? `${url.protocol}//${url.host}${url.pathname}` : text.replace(/[?#].*/s, '');
  const [scheme = '', authority = '', ...path] = splitUri(written) ?? [];
  if (scheme !== url.protocol) throw new RangeError('is not an absolute URL');
  const host = isNormalised ? authority : decodeSegment(authority.slice(authority.lastIndexOf('@') + 1));
  const resource = resourceAt([scheme, host, ...path.map(decodeSegment)]);
  // The most eager reading that a server or a proxy might take: decoded twice, cut at any slash, without `;` options.
  const eager = resource.segments
    .slice(2)
    .flatMap((segment) => decodeSegment(segment).split(/[/\\]/))
    .map((segment) => segment.replace(/[;\0].*/s, ''))
    .filter(Boolean);
  if (eager.some(isDotSegment)) {
    return { value, resources: [{ ...resource, forbidden: 'has a . or .. segment that a server might follow' }] };
  }
  const alias = [scheme, host.replace(/\.(:\d+)?$/, '$1'), ...eager];
  const isPlain = alias.length === resource.segments.length && startsWith(alias, resource.segments);
  return { value, resources: [isPlain ? resource : { ...resource, aliases: [resourceAt(alias).segments] }] };
}
