/** What a client's files say without Procura. It needs no store, and no configuration that loads. */
import { dirname, join } from 'node:path';
import { applyPatch, structuredPatch } from 'diff';
import { parseDocument } from 'yaml';
import { loadShared } from '../../../deployment/config/config.ts';
import { mapServerTexts, ROOT_VARIABLE, type ServerSpec, storedSecrets } from '../../../deployment/variables.ts';
import type { ClientName } from '../../../gateways/agent/client.ts';
import { absolutePath } from '../../../resolve/paths.ts';
import { readContent } from '../../../util/files.ts';
import { type Json, type JsonObject, objectOr } from '../../../util/json.ts';
import { mainCheckoutOf } from '../../../util/project.ts';
import { unlessBroken } from '../files.ts';
import { HOOKS } from '../hooks/index.ts';
import { obstacleTo } from '../wrap/client-entry.ts';
import type { Left } from '../wrap/wrap.ts';
import { type Edit, originalOf, type ProjectFolders } from './client-files.ts';
import { DIALECTS } from './dialects.ts';
import { changed, changesTo, type Listed, listedIn, saySame, serverOf, textAt, wrappedService } from './entries.ts';
import type { Changes } from './format.ts';

/** Past this many changed lines, the edits that were made since are not worth matching line by line. */
const MAX_CHANGED_LINES = 2000;

export const pathsOf = (client: ClientName): string[] => [
  ...new Set([...DIALECTS[client].paths, ...HOOKS[client].files.map(({ path }) => path)]),
];

export class Undoing {
  /** Wrapped entries of which nothing says any more what they were. */
  readonly lost: Left[] = [];
  readonly site: ProjectFolders;
  readonly #file: string;

  constructor(file: string) {
    this.#file = file;
    const root = dirname(file);
    this.site = {
      root,
      state: unlessBroken(() => loadShared(file).state) ?? join(mainCheckoutOf(root) ?? root, '.procura'),
    };
  }

  editsOf(client: ClientName): Edit[] {
    return pathsOf(client).flatMap((path) => {
      const from = textAt(join(this.site.root, path));
      const to = from === undefined ? from : this.without(client, path, from);
      return to === from ? [] : { path, from, to };
    });
  }

  /** A file's text without the hooks and the gateways. Undefined if it was made for them. */
  without(client: ClientName, path: string, text: string): string | undefined {
    const original = originalOf(this.site, path);
    if (original?.after === text) return original.before;
    const dialect = DIALECTS[client];
    const hooks = HOOKS[client].files.find((each) => each.path === path);
    const listed = (source: string) => (dialect.paths.includes(path) ? listedIn(dialect, path, source) : []);
    const earlier = listed(original?.before ?? '');
    const unwrapped = listed(text).reduce((whole, entry) => {
      const changes = this.#changesFor(entry, earlier, listed(original?.after ?? ''));
      return changes ? changed(whole, entry, changes) : whole;
    }, text);
    const result = hooks ? hooks.remove(unwrapped) : unwrapped;
    if (original?.before === undefined || result === text) return result;
    if (result === undefined) return original.before;

    // That has the right meaning. The old lines have the right bytes too, where they can be put back among the edits.
    const options = { context: 0, maxEditLength: MAX_CHANGED_LINES };
    const patch = structuredPatch(path, path, original.after, original.before, '', '', options);
    const merged = patch && applyPatch(text, patch, { autoConvertLineEndings: false });
    return merged && saySame(dialect, path, merged, result) ? merged : result;
  }

  #changesFor(entry: Listed, before: readonly Listed[], after: readonly Listed[]): Changes | undefined {
    const service = wrappedService(entry);
    if (service === undefined) return undefined;
    const { dialect, name, path, stated } = entry;
    const wrapped = after.find((each) => wrappedService(each) === service);
    const was = before.find((each) => each.name === wrapped?.name && wrappedService(each) === undefined)?.stated;
    if (was && wrapped) {
      const { key } = dialect.timeout;
      const keys = stated[key] === wrapped.stated[key] ? [...dialect.keys, key] : dialect.keys;
      const restored = keys.map((each) => [each, withAdditions(was[each], wrapped.stated[each], stated[each], each)]);
      return changesTo(entry, Object.fromEntries(restored));
    }
    const server = this.#declared(service);
    if (server) return changesTo(entry, dialect.write(server, stated));
    this.lost.push({ name: `${name} (in ${path})`, why: `${this.#file} does not say how ${service} is started` });
    return undefined;
  }

  /** Where the state is gone, as in a colleague's clone, the configuration still says how the server starts. */
  #declared(service: string): ServerSpec | undefined {
    const text = readContent(this.#file);
    // The parser reads on after a mistake, so one elsewhere in the file does no harm.
    const node = typeof text === 'string' ? parseDocument(text).getIn(['services', service]) : undefined;
    const value = objectOr(Object(node).toJSON?.());
    if (obstacleTo({ value })) return undefined;
    const { root } = this.site;
    const stored = unlessBroken(() => storedSecrets(this.site, service)) ?? {};
    const known: Record<string, string> = { ...stored, [ROOT_VARIABLE]: root };
    const way = mapServerTexts(serverOf({ value }), (each) =>
      each.replace(/\$\{(\w+)\}/g, (whole, name) => known[name] ?? whole),
    );
    const stated = Object.entries({ ...way, cwd: way.cwd?.startsWith('~') ? absolutePath(way.cwd, root) : way.cwd });
    return Object.fromEntries(stated.filter(([, each]) => Object.keys(each ?? {}).length > 0));
  }
}

/** Variables that were added to a wrapped entry were meant for its server. */
function withAdditions(
  was: Json | undefined,
  wrapped: Json | undefined,
  now: Json | undefined,
  key: string,
): Json | undefined {
  if (!/^env(ironment)?$/.test(key)) return was;
  const added = Object.entries(objectOr(now)).filter(([name, value]) => objectOr(wrapped)[name] !== value);
  return added.length > 0 ? ({ ...objectOr(was), ...Object.fromEntries(added) } as JsonObject) : was;
}
