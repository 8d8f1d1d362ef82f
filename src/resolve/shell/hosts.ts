/** What a program does beyond this machine, or to a server on it. */
import { resourceAt } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import { locateUrl, mayBeThisMachine } from '../kinds/url.ts';
import type { Invocation } from './invocation.ts';
import { isKnown } from './unknown.ts';

const PORTS: Record<string, number> = { 'http:': 80, 'ws:': 80, 'ftp:': 21, 'ssh:': 22, 'sftp:': 22, 'git:': 9418 };

/** Gives the host as `name:port`, or nothing if it cannot be told or is one of the agent's own servers. */
export function reach(call: Invocation, address: string, verb: Verb): string[] {
  const { workspace, found } = call;
  const isHostKnown = isKnown(/^[^/]*\/\/[^/?#]*/.exec(address)?.[0] ?? address);
  const text = found.unknowns.filled(address, ({ source }) => source.replace(/[^\w$]/g, '_'));
  const url = isHostKnown && URL.canParse(text) ? new URL(text) : undefined;
  if (!url?.hostname) {
    call.does(verb, 'outside', 'unreadable');
    return [];
  }
  const port = Number(url.port) || (PORTS[url.protocol] ?? 443);
  const listener = mayBeThisMachine(url) ? workspace.listenerAt(port) : 'other';
  const host = resourceAt([url.protocol, workspace.mask(url.host)]);
  if (listener === 'procura') call.on({ ...host, forbidden: "is Procura's own console" }, verb);
  if (listener !== 'other') return [];
  try {
    const { resources } = locateUrl(workspace.mask(`${url.protocol}//${url.host}${url.pathname}`), { ownFiles: [] });
    for (const resource of resources) call.on(resource, verb, 'outside');
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    call.on(host, verb, 'outside');
  }
  return [`${url.hostname}:${port}`];
}

/** `user@host:path`, as git, scp and rsync write a place on another machine, as a URL. */
export function sshAddress(word: string): string | undefined {
  const [, host, path = ''] = /^(?:[^@/:]+@)?(\[[^\]]+\]|[^/:]+):(?!\/\/)(.*)$/s.exec(word) ?? [];
  return host && `ssh://${host}/${path.replace(/^\/+/, '')}`;
}
