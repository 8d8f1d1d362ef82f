/**
 * `{ page: USE }`: the page that a browser shows. No argument says which that is, so it is taken from the
 * server's replies. A page can put text of its own into a reply, so a reply only adds to the pages that count. They are
 * replaced only by the reply to a navigation, which always names the true ones.
 */
import * as z from 'zod';
import { resourceAt } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Effect, Layout, Resolver, Scope } from '../../core/request/resolver.ts';
import { invalidArgument, readArgument } from '../../core/request/template.ts';
import { argumentPath, oneOf, reading, strict } from '../../util/fields.ts';
import { valueAt } from '../../util/json.ts';
import { ownFilesFor, traitsOfFiles } from '../file.ts';
import { conditional, entryOptions, sortedVerbs } from './options.ts';
import { locateFor } from './path.ts';
import { isConsole, locateUrl, mayBeThisMachine } from './url.ts';

const MAX_PAGES = 100;
const MAX_LINE_LENGTH = 100_000;
const BLANK = /^(about:blank|chrome-error:\/\/chromewebdata\/?)$/;
/** Stands for a page of which nothing is known. */
const UNKNOWN = 'unknown:';

const entry = strict({
  page: oneOf(['read', 'act', 'open', 'back', 'leave']),
  to: argumentPath.optional(),
  shown_as: z.string().transform(reading((text) => new RegExp(text, 'g'))),
  ...entryOptions,
}).refine(({ page, to }) => (page === 'open') === (to !== undefined), 'needs to if it opens a page, and only then');

/** An address bar takes a host without a scheme. */
function addressOf(text: string): string {
  if (/^([a-z][a-z\d+.-]*:\/\/|(about|data|blob|javascript|file):)/i.test(text)) return text;
  return `${URL.canParse(`http://${text}`) && mayBeThisMachine(new URL(`http://${text}`)) ? 'http' : 'https'}://${text}`;
}

/** What is kept of a page's address: its site, or its file. */
function siteOf(address: string): string {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (BLANK.test(address)) return 'about:blank';
  if (url?.protocol === 'file:') return `file://${url.host}${url.pathname}`;
  return url && url.origin !== 'null' ? url.origin : UNKNOWN;
}

function effectOn(address: string, verbs: Effect['verbs'], sends: boolean, layout: Layout, scope: Scope): Effect {
  const outward = sends ? (sortedVerbs([...verbs, 'communicate']) as Verb[]) : verbs;
  const own = (name: string) => [resourceAt(['mcp:', layout.service, name])];
  if (BLANK.test(address)) return { verbs, resources: own('blank-page') };
  const url = new URL(address);
  if (url.protocol === 'file:') {
    const use = { ownFiles: ownFilesFor(['read'], scope) };
    const { resources, isForeign } = locateFor(layout, address, use);
    return { verbs: ['read'], resources, traits: isForeign ? ['outside'] : traitsOfFiles(['read'], resources, scope) };
  }
  if (!/^https?:$/.test(url.protocol)) return { verbs: outward, resources: own('unknown-page') };
  const { resources } = locateUrl(address, { ownFiles: [] });
  if (isConsole(url, scope))
    return { verbs, resources: resources.map((each) => ({ ...each, forbidden: "is Procura's own console" })) };
  return { verbs: mayBeThisMachine(url) ? verbs : outward, resources };
}

function pageResolver(stated: z.output<typeof entry>, layout: Layout): Resolver {
  const { page, to, shown_as: shownAs } = stated;
  const verbs = sortedVerbs(stated.verbs) ?? [page === 'act' ? 'update' : 'read'];
  const sends = page !== 'read' && page !== 'leave';
  const resolver: Resolver = {
    kind: 'page',
    reads: to ? [to] : [],
    verbs,
    finds: !sends ? undefined : ['communicate', 'read'],
    shape: { parts: [], deep: true },
    ifMissing: 'default',
    resolve(args, scope) {
      // To close a page or to switch from it is open to a call, whatever the page is.
      if (page === 'leave')
        return { effects: [{ verbs, resources: [resourceAt(['mcp:', layout.service])] }], rewrites: [] };
      const text = (to && valueAt(args, to)) ?? 'about:blank';
      if (typeof text !== 'string') throw invalidArgument(to ?? [], 'must be text');
      const address = addressOf(text.trim());
      if (!/^(https?|file|data|about):/i.test(address) || !URL.canParse(address))
        throw invalidArgument(to ?? [], 'is not the address of a web page or a file');
      const effects = (to ? [address] : [...(scope.memory?.pages ?? [UNKNOWN])]).map((each) =>
        readArgument(to ?? [], () => effectOn(each, verbs, sends, layout, scope)),
      );
      for (const { uri } of effects.flatMap(({ resources }) => resources)) scope.count(uri);
      return { effects, rewrites: to && address !== text ? [{ path: to, value: address }] : [] };
    },
    learn(memory, args, reply) {
      const target = to && valueAt(args, to);
      const lines = reply?.text.split('\n').map((line) => line.slice(0, MAX_LINE_LENGTH)) ?? [];
      const shown = lines.flatMap((line) => Array.from(line.matchAll(shownAs), ([, address = '']) => address));
      const hasMoved = reply?.isSuccess && (page === 'open' || (page === 'back' && shown.length > 0));
      // A page counts from the moment that it is asked for, as another call may overtake the reply.
      const named = typeof target === 'string' && (hasMoved || !reply) ? [target, ...shown] : shown;
      if (named.length === 0) return;
      const pages = [...new Set([...(hasMoved ? [] : (memory.pages ?? [UNKNOWN])), ...named.map(siteOf)])];
      memory.pages = pages.length > MAX_PAGES ? [...new Set([...pages.slice(0, MAX_PAGES), UNKNOWN])] : pages;
    },
  };
  return { ...conditional(resolver, stated), withFolders: (_, given) => pageResolver(stated, given) };
}

export const page = entry.transform((stated) => pageResolver(stated, { service: '' }));
