/** From SQL to its effects. */
import { isDotSegment, type Resource, resourceAt } from '../../core/grants/resource.ts';
import type { Verb } from '../../core/grants/verbs.ts';
import type { Effect, Resolved, Scope } from '../../core/request/resolver.ts';
import { tableResource } from '../../core/request/table.ts';
import { digestOfText } from '../../util/json.ts';
import { readsOtherwise } from './dialects.ts';
import { Findings, type Use } from './findings.ts';
import { parse, type Token } from './parser.ts';
import { describedAs, respelled } from './respell.ts';
import { Walker } from './walk.ts';

const MAX_LENGTH = 256 * 1024;
const MAX_NAME_LENGTH = 60;

export interface Database {
  readonly searchPath: readonly string[];
  /** No other kind of database will get the text. */
  readonly isPostgres: boolean;
}

/** Adds what one text does, and gives its outline. */
function readText(text: string, isPostgres: boolean, found: Findings): string {
  let parsed = parse(text);
  const description = parsed || isPostgres ? undefined : describedAs(text);
  if (!parsed && !isPostgres) parsed = parse(description ?? respelled(text) ?? text);
  if (!parsed) {
    found.unreadable('PostgreSQL does not parse it');
    return beginningOf(text);
  }
  if (!isPostgres && readsOtherwise(parsed.tokens)) found.unreadable('another database could read it otherwise');
  const walker = new Walker(found, isPostgres);
  for (const statement of parsed.statements) walker.statement(statement);
  return description ? beginningOf(text) : outlineOf(parsed.tokens);
}

/** Each text is parsed by itself, so that a quote in one cannot hide the next. */
export function readSql(texts: readonly string[], database: Database, scope: Scope): Omit<Resolved, 'rewrites'> {
  const found = new Findings(database.searchPath);
  const isTooLong = texts.reduce((sum, { length }) => sum + length + 1, -1) > MAX_LENGTH;
  if (isTooLong) found.unreadable(`it is longer than ${MAX_LENGTH} characters`);
  const outline = isTooLong
    ? beginningOf(texts.join('; '))
    : texts.map((text) => readText(text, database.isPostgres, found)).join('; ');
  // No pattern could name these.
  const uses = found.uses.filter(({ schema, table = '' }) => !isDotSegment(schema) && !isDotSegment(table));
  if (uses.length < found.uses.length) found.unreadable('a name in it is only dots');

  const { service } = scope.tool;
  const { mask } = scope.workspace;
  const shown = mask(outline);
  // What a literal means to an unknown function is unknown too, so there only the very same text is the same statement.
  const statement = statementResource(service, shown, found.doubt ? JSON.stringify(texts) : outline);

  const byVerb = new Map<Verb, Resource[]>();
  const add = (verb: Verb, resource: Resource) => {
    scope.count(resource.uri);
    if (!byVerb.get(verb)?.push(resource)) byVerb.set(verb, [resource]);
  };
  for (const use of uses) add(use.verb, resourceOf(service, use));
  for (const verb of found.verbs) add(verb, statement);
  if (byVerb.size === 0 && !found.doubt) add('read', resourceAt(['mcp:', service, 'tables']));

  const effects = Array.from(
    byVerb,
    ([verb, resources]): Effect => ({ verbs: [verb], resources, ...(verb !== 'read' && { traits: ['outside'] }) }),
  );
  // It may write, so a rule about writes meets it too.
  if (found.doubt)
    effects.push({ verbs: ['execute', 'update'], resources: [statement], traits: ['outside', 'unreadable'] });
  return {
    effects,
    summary: found.doubt ? `${shown} (unreadable: ${mask(found.doubt)})` : shown,
    form: effects.some(({ traits }) => traits) ? statement : undefined,
  };
}

const resourceOf = (service: string, { schema, table, elsewhere = [] }: Use): Resource =>
  table === undefined
    ? { ...resourceAt(['mcp:', service, 'tables', schema]), folder: true }
    : tableResource(service, schema, table, elsewhere);

/** Its first words, for people, and a digest that tells it from every other. */
function statementResource(service: string, shown: string, identity: string): Resource {
  const words = shown.slice(0, MAX_NAME_LENGTH).match(/\w+/g) ?? [];
  return resourceAt(['mcp:', service, 'statements', [...words, digestOfText(identity).slice(-32)].join('-')]);
}

/** The text without its comments, and with `?` for each literal. */
const outlineOf = (tokens: readonly Token[]): string =>
  tokens
    .map(({ text, kind, gap }, index) => {
      if (kind === 'comment') return '';
      const before = tokens[index - 1];
      // A mask would take what follows `token=` for a secret, and here it is code.
      const isSpaced = gap || before?.kind === 'comment' || text === '=' || before?.text === '=';
      return (isSpaced ? ' ' : '') + (kind === 'literal' ? '?' : text);
    })
    .join('')
    .trim();

/** Where a literal ends in text that does not parse is anybody's guess, so this stops at the first. */
function beginningOf(text: string): string {
  const end = text.slice(0, 1000).search(/['"$#\0]|--|\/\*|\b\d/);
  const words = text
    .slice(0, end < 0 ? 1000 : end)
    .replace(/\s+/g, ' ')
    .trim()
    .toWellFormed();
  return end < 0 && text.length <= 1000 ? words : `${words} …`;
}
