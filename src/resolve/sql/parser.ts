/** PostgreSQL's own parser. It is WebAssembly, so only a process that meets a statement loads it. */
import type * as Library from 'libpg-query';

/** The scanner reads a run of an operator's characters again for each token that it finds in it. */
const MAX_SIGNS = 1000;
const SIGNS = /[~!@#^&|`?+*/%<>=-]+/g;

let library: typeof Library | undefined;

/** Undefined once it is loaded. */
export function loadParser(): Promise<void> | undefined {
  if (library) return undefined;
  return import('libpg-query').then(async (loaded) => {
    await loaded.loadModule();
    library = loaded;
  });
}

export interface Token {
  readonly text: string;
  readonly kind: 'comment' | 'literal' | 'name' | 'code';
  /** The white space before it. */
  readonly gap: string;
}

export interface Parsed {
  readonly statements: readonly object[];
  readonly tokens: readonly Token[];
}

function kindOf(text: string): Token['kind'] {
  if (/^(--|\/\*)/.test(text)) return 'comment';
  if (/^(u&)?"/i.test(text)) return 'name';
  return /^(\.?\d|([bex]|u&)?'|\$\D)/i.test(text) ? 'literal' : 'code';
}

/** Undefined if it does not parse. The library replaces an instance that a statement has exhausted. */
export function parse(text: string): Parsed | undefined {
  if (!library) throw new Error('the SQL parser is not loaded');
  if (text.trim() === '') return { statements: [], tokens: [] };
  if (text.match(SIGNS)?.some(({ length }) => length > MAX_SIGNS)) return undefined;
  try {
    const statements = (library.parseSync(text).stmts ?? []).map(({ stmt = {} }) => stmt);
    // The scanner counts bytes.
    const bytes = Buffer.from(text);
    const tokens = library.scanSync(text).tokens.map(({ start, end }, index, all): Token => {
      const written = bytes.toString('utf8', start, end);
      return { text: written, kind: kindOf(written), gap: bytes.toString('utf8', all[index - 1]?.end ?? 0, start) };
    });
    return { statements, tokens };
  } catch {
    return undefined;
  }
}
