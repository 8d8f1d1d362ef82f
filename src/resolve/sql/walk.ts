/** Walks a statement's tree, for the tables that it reads and the functions that it calls. */
import type { Verb } from '../../core/grants/verbs.ts';
import { isSecretSetting, OPERATORS, PURE_ELSEWHERE, PURE_FUNCTIONS, ROW_FUNCTIONS } from './builtins.ts';
import { type Findings, namesOf, type Tree } from './findings.ts';
import { judgeStatement } from './statements.ts';

/** In levels of the tree. Each subquery takes about five, and each operator of a chain two. */
const MAX_DEPTH = 1500;

/** The names that a WITH gives, which hide tables. */
interface Shadows {
  readonly names: ReadonlySet<string>;
  readonly outer: Shadows | undefined;
}

interface Place {
  readonly shadows: Shadows | undefined;
  /** What is done to a table that is named here. */
  readonly verbs: readonly Verb[];
}

function isShadowed(name: string, shadows: Shadows | undefined): boolean {
  for (let each = shadows; each; each = each.outer) if (each.names.has(name)) return true;
  return false;
}

/** The name, if it can be PostgreSQL's own. */
const builtIn = (parts: readonly string[]): string =>
  parts.length === 2 && parts[0] === 'pg_catalog' ? (parts[1] as string) : parts.join('.');

/** SQL Server needs no semicolon, so it runs what PostgreSQL takes for a label in `SELECT 1 DELETE FROM t`. */
const STATEMENT_WORDS = new Set(['delete', 'shutdown', 'exec', 'execute']);

export class Walker {
  readonly #found: Findings;
  readonly #isPostgres: boolean;
  /** By alias, the columns of functions in FROM that may give a plain value. */
  readonly #values = new Map<string, Set<string>>();
  readonly #qualified: string[][] = [];
  #depth = 0;

  constructor(found: Findings, isPostgres: boolean) {
    this.#found = found;
    this.#isPostgres = isPostgres;
  }

  statement(node: Tree): void {
    this.#visit(node, { shadows: undefined, verbs: ['read'] });
    // `x.f` calls `f(x)` where x has no such column. For a table, only the database knows its columns.
    for (const [alias = '', column = ''] of this.#qualified.splice(0))
      if (column !== '*' && this.#values.get(alias)?.has(column) === false) this.#call(column);
    this.#values.clear();
  }

  #visit(node: unknown, place: Place): void {
    if (typeof node !== 'object' || node === null) return;
    if (++this.#depth > MAX_DEPTH) this.#found.unreadable('it is nested too deep');
    else if (Array.isArray(node)) for (const item of node) this.#visit(item, place);
    else this.#fields(node, place);
    this.#depth--;
  }

  #fields(node: Tree, outer: Place): void {
    if (typeof node.relname === 'string') {
      this.#label(node.alias?.aliasname);
      if (node.schemaname || !isShadowed(node.relname, outer.shadows))
        for (const verb of outer.verbs) this.#found.table(verb, node);
      return;
    }
    const place = node.withClause ? this.#with(node.withClause, outer) : outer;
    for (const [key, value] of Object.entries(node)) {
      // FOR UPDATE OF names what FROM has named already.
      if (key === 'withClause' || key === 'lockedRels') continue;
      if (/^[A-Z]\w+Stmt$/.test(key)) this.#statement(key, value, place);
      else if (key === 'intoClause') this.#found.table('create', value.rel);
      else {
        this.#expression(key, value);
        this.#visit(
          value,
          key === 'fromClause' && node.lockingClause ? { ...place, verbs: ['read', 'update'] } : place,
        );
      }
    }
  }

  /** Without RECURSIVE, a query sees only the names before its own. */
  #with({ ctes, recursive }: Tree, outer: Place): Place {
    const all: Tree[] = ctes.map((each: Tree) => each.CommonTableExpr);
    const names = new Set<string>(recursive ? all.map(({ ctename }) => ctename) : []);
    const shadows = { names, outer: outer.shadows };
    for (const cte of all) {
      this.#visit(cte, { shadows, verbs: ['read'] });
      names.add(cte.ctename);
    }
    return { ...outer, shadows };
  }

  #statement(type: string, node: Tree, place: Place): void {
    const found = this.#found;
    const { isPlanOnly } = found;
    this.#visit(judgeStatement(type, node, found), place);
    found.isPlanOnly = isPlanOnly;
  }

  #expression(type: string, node: Tree): void {
    if (type === 'FuncCall') this.#call(builtIn(namesOf(node.funcname)), node.args);
    else if (type === 'A_Expr' && !node.kind.includes('BETWEEN')) this.#operator(node.name);
    else if (type === 'SubLink') this.#operator(node.operName);
    else if (type === 'SortBy') this.#operator(node.useOp);
    else if (type === 'ResTarget') this.#label(node.name);
    else if (type === 'ColumnRef' && node.fields.length > 1) this.#qualified.push(namesOf(node.fields.slice(-2)));
    else if (type === 'RangeFunction') this.#rangeFunction(node);
    else if (type === 'A_Indirection') this.#indirection(node);
    else if (type === 'RangeTableSample') {
      const method = builtIn(namesOf(node.method));
      if (method !== 'system' && method !== 'bernoulli') this.#found.unreadable(`it calls ${method}`);
    }
  }

  #call(name: string, args?: readonly Tree[]): void {
    const setting = name === 'current_setting' ? args?.[0]?.A_Const?.sval?.sval : undefined;
    const isKnown = PURE_FUNCTIONS.has(name) || (!this.#isPostgres && PURE_ELSEWHERE.has(name));
    const isPure = setting === undefined ? isKnown : !isSecretSetting(setting);
    if (!isPure) this.#found.unreadable(`it calls ${name}`);
  }

  #operator(parts: readonly Tree[] | undefined): void {
    const name = builtIn(namesOf(parts));
    if (parts && !OPERATORS.has(name)) this.#found.unreadable(`it uses the operator ${name}`);
  }

  #label(name: string): void {
    if (!this.#isPostgres && STATEMENT_WORDS.has(name))
      this.#found.unreadable('another database could read it otherwise');
  }

  /** `(x).f` calls `f(x)`, unless x is a row with such a column. */
  #indirection({ arg, indirection }: Tree): void {
    const isRow = ROW_FUNCTIONS.has(builtIn(namesOf(arg.FuncCall?.funcname)));
    for (const step of indirection.slice(isRow ? 1 : 0)) if (step.String) this.#call(step.String.sval);
  }

  #rangeFunction({ functions, alias }: Tree): void {
    const name = namesOf(functions[0].List.items[0].FuncCall?.funcname).at(-1);
    if (name !== undefined && ROW_FUNCTIONS.has(name)) return;
    const own: string | undefined = alias?.aliasname ?? name;
    // PostgreSQL names CAST and COALESCE in FROM by rules of its own.
    if (own === undefined) this.#found.unreadable('an expression in FROM has no alias');
    else {
      const columns = [...(alias?.colnames ? namesOf(alias.colnames) : [own, 'value']), 'ordinality'];
      const earlier = this.#values.get(own);
      this.#values.set(own, new Set(earlier ? columns.filter((column) => earlier.has(column)) : columns));
    }
  }
}
