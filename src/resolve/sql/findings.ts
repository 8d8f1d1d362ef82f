/** What has been found out about the statements of one text. */
import type { Verb } from '../../core/grants/verbs.ts';
import { isRevealing } from './builtins.ts';

/** A node of the parser's tree. Most are wrapped as `{ Type: fields }`, but a field of one fixed type is not. */
// biome-ignore lint/suspicious/noExplicitAny: the tree has hundreds of types of node, and is walked by its keys
export type Tree = Record<string, any>;

/** A list of `String` nodes as texts. */
export const namesOf = (list: readonly Tree[] | undefined): string[] =>
  (list ?? []).map((node) => node.String?.sval ?? '*');

export interface Use {
  readonly verb: Verb;
  readonly schema: string;
  /** Absent for a whole schema. */
  readonly table?: string | undefined;
  /** The other schemas in which the name might be found. */
  readonly elsewhere?: readonly string[];
}

const MAX_SEARCH_PATH = 32;

export class Findings {
  readonly uses: Use[] = [];
  /** What it does to things other than tables, such as roles and channels. */
  readonly verbs = new Set<Verb>();
  /** The names that it prepares, whose statements have been judged there. */
  readonly prepared = new Set<string>();
  /** Why not all that it does can be told. It quotes no literal. */
  doubt: string | undefined;
  /** Under EXPLAIN without ANALYZE, nothing is written. */
  isPlanOnly = false;
  #searchPath: readonly string[];
  readonly #seen = new Set<string>();

  constructor(searchPath: readonly string[]) {
    this.#searchPath = searchPath;
  }

  unreadable(why: string): void {
    this.doubt ??= why;
  }

  /** A rollback would undo the change, so the earlier schemas stay. */
  searchAlso(schemas: readonly string[]): void {
    this.#searchPath = [...new Set([...this.#searchPath, ...schemas])].slice(0, MAX_SEARCH_PATH);
  }

  /** Takes a `RangeVar`, wrapped or not. */
  table(verb: Verb, relation: Tree): void {
    const { schemaname, relname: table, relpersistence } = relation.RangeVar ?? relation;
    const done = this.isPlanOnly ? 'read' : verb;
    const path = this.#searchPath;
    // PostgreSQL looks in its catalog before the search path.
    const implied = relpersistence === 't' ? 'pg_temp' : table.startsWith('pg_') ? 'pg_catalog' : undefined;
    const stated = schemaname ?? implied;
    for (const schema of stated === undefined ? path : [stated]) {
      if (isRevealing(schema, table)) this.unreadable(`${table} holds passwords or other tables' data`);
      this.#add({ verb: done, schema, table, elsewhere: !schemaname && implied === 'pg_catalog' ? path : [] });
    }
  }

  /** Takes a name in its parts, as DROP and COMMENT have it. */
  named(verb: Verb, parts: readonly string[]): void {
    this.table(verb, { schemaname: parts.at(-2), relname: parts.at(-1) ?? '' });
  }

  schema(verb: Verb, schema: string): void {
    this.#add({ verb, schema });
  }

  #add(use: Use): void {
    const { size } = this.#seen;
    if (this.#seen.add(JSON.stringify(use)).size > size) this.uses.push(use);
  }
}
