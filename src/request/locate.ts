import { basename, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import {
  decodeSegment,
  isDotSegment,
  isWeb,
  type Resource,
  resourceAt,
  type Segments,
  splitUri,
} from '../authority/resource.ts';
import { fold } from '../base/text.ts';
import { absolutePath, fileSegments, isFolder, realPath } from './path.ts';

const MAX_URL_LENGTH = 65_536;

/** An argument as the tool will receive it, and the resources that it names. */
export interface Located {
  readonly value: string;
  readonly resources: readonly Resource[];
}

export interface FileUse {
  readonly base?: string | undefined;
  /** Procura's configuration, policy, keys and store, as folded segments. */
  readonly ownFiles: readonly Segments[];
  /** The call deletes or moves what it names, so a link there is itself the object. */
  readonly removes?: boolean;
  /** The call can take a folder with all that is in it. */
  readonly carriesFolders?: boolean;
}

export function locatePath(text: string, use: FileUse): Located {
  const written = absolutePath(text, use.base);
  const real = realPath(written);
  const value = use.removes && real !== written ? join(realPath(dirname(written)), basename(written)) : real;
  const folder = use.carriesFolders && isFolder(real);
  const resources = (value === real ? [real] : [value, real]).map((path): Resource => {
    const segments = fileSegments(path);
    const folded = segments.map(fold);
    const isOwn = use.ownFiles.some((own) => startsWith(folded, own) || (folder && startsWith(own, folded)));
    return {
      ...resourceAt(segments),
      ...(path !== written && { aliases: [fileSegments(written)] }),
      ...(folder && { folder }),
      ...(isOwn && { forbidden: "holds Procura's own configuration, policy, keys or store" }),
    };
  });
  return { value, resources };
}

const startsWith = (segments: Segments, prefix: Segments): boolean =>
  prefix.every((segment, index) => segment === segments[index]);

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
