/** Finds the tools that do whatever an argument says: a program, a query or a request to pass on. */
import { type Argument, isOfType, isText, optionsOf, said } from './arguments.ts';
import { phraseOf } from './names.ts';
import { namesElsewhere, wordsOf } from './words.ts';

export interface Language {
  readonly name: 'SQL' | 'shell commands' | 'code' | 'a query' | 'requests to pass on';
  readonly argument: Argument;
}

const QUERY = /(^|_)(query|queries|statements?)$/;
/** Languages that can write, and that Procura does not read. */
const WRITABLE = /\b(graph ?ql|gql|mutation|cypher|gremlin|sparql|flux|aql|surreal ?ql|partiql|cassandra)\b/i;
/** What a query is that cannot write. */
const SEARCHES =
  /search|natural.language|keyword|question|filter|semantic|\b(docs|documentation|logs?|metrics?|(prom|log|trace|so|j|nr|k|d)ql|lucene|text)\b/i;

export function languageOf(name: string, description: string, all: readonly Argument[]): Language | undefined {
  const title = wordsOf(name).join(' ');
  const about = `${title} ${description} ${all.map(said).join(' ')}`;
  const taking = (language: Language['name'], test: (argument: Argument) => boolean) => {
    const argument = all.find((each) => isText(each) && test(each));
    return argument && { name: language, argument };
  };
  const isQuery = (each: Argument) => QUERY.test(each.word);
  const near = (each: Argument) =>
    `${title} ${each.word.replaceAll('_', ' ')} ${description.split('\n', 1)} ${said(each)}`;
  const isSql = (text: string) => /sql|postgres|\bSELECT\b/i.test(text.replace(/\b[Ss]elect\b|[Nn]o[Ss][Qq][Ll]/g, ''));
  // A search for "postgres" in some documentation is no statement.
  const searches = /\b(search|find|docs|list)\b/.test(phraseOf(name));
  const isShell = /\b(shell|bash|sh|zsh|powershell)\b/.test(title);
  // A nested `code` is as often a country's or a voucher's, so what is said of other arguments does not count for it.
  const runs = (each: Argument) =>
    /\b(run|exec|eval)/i.test(each.parent ? `${title} ${description} ${said(each)}` : about);
  return (
    taking('SQL', ({ word }) => /(^|_)sql(_(query|text|statements?|string))?$/.test(word)) ??
    taking(
      'a query',
      (each) =>
        /^(graphql|gql|cypher|mutation)/.test(each.word) ||
        (isQuery(each) && WRITABLE.test(searches ? `${each.word} ${said(each)}` : near(each))),
    ) ??
    taking('SQL', (each) => isQuery(each) && isSql(searches ? said(each) : about)) ??
    taking('shell commands', ({ word }) => /(^|_)(commands?|cmd|command_line)$/.test(word) || isShell) ??
    taking(
      'code',
      (each) => /(^|_)(script|javascript|js|python|lua)$|^(code|function|expression)$/.test(each.word) && runs(each),
    ) ??
    taking(
      'SQL',
      (each) => isQuery(each) && /\b(query|statement)\b/.test(title) && !searches && !SEARCHES.test(near(each)),
    ) ??
    pipelineAmong(all, about)
  );
}

/** The last stage of a document database's pipeline can write a collection. */
function pipelineAmong(all: readonly Argument[], about: string): Language | undefined {
  const argument = all.find(({ word, schema }) => word === 'pipeline' && (schema.items || /aggregat/i.test(about)));
  return argument && { name: 'a query', argument };
}

/** Even a GET can fetch any secret that an API has. */
export function passthroughAmong(name: string, all: readonly Argument[]): Language | undefined {
  const own = all.filter(({ parent }) => !parent);
  const isRaw = /\b(api|rest|http|raw|generic|cli)$|\b(api|rest|http|raw) (get|request|call|query|read|fetch)$/.test(
    wordsOf(name).join(' '),
  );
  const argument = own.find((each) => {
    if (/^(http_)?(method|verb)$/.test(each.word))
      return (optionsOf(each) ?? [said(each)]).some(
        (value) => /\b(POST|PUT|PATCH|DELETE)\b/.test(String(value)) || /^post$/.test(String(value)),
      );
    if (!isText(each)) return false;
    if (/^(args|argv|arguments|flags|(cli|extra)_args)$/.test(each.word)) return true;
    const isRoute = /^(endpoint|route|(api|endpoint|request|url|resource)_path|path)$/.test(each.word);
    return (
      isRoute &&
      (isRaw ||
        /\b(api|endpoint|rest)\b/i.test(said(each).replace(/e\.g.*|example.*/is, '')) ||
        (each.word === 'endpoint' && each.isRequired))
    );
  });
  return argument && { name: 'requests to pass on', argument };
}

const OTHER_MACHINE = /(^|_)(ssh|remote|host|hostname|server|container|pod|instance|device|sandbox|vm|connection)(_|$)/;
const OF_ANY_SHELL = /^(run|exec|execute|start|spawn|command|commands|cmd|process|system|local|tool|line|a|in)$/;

export interface ShellArguments {
  readonly command: Argument;
  readonly cwd: Argument | undefined;
  /** The others that could change what runs, such as more words, variables or another shell. */
  readonly unread: readonly Argument[];
}

/** Undefined unless the tool takes one line for this machine's shell. */
export function shellAmong(all: readonly Argument[], name: string, description: string): ShellArguments | undefined {
  const own = all.filter(({ parent }) => !parent);
  const texts = own.filter((each) => isText(each) && !each.schema.items);
  const command =
    texts.find(({ word }) => /^(shell_|bash_)?(command|cmd|command_line)$/.test(word)) ??
    (texts.length === 1 ? texts[0] : undefined);
  const words = [wordsOf(name).join('_'), ...own.map(({ word }) => word)];
  if (!command?.isRequired || words.some((word) => OTHER_MACHINE.test(word) || namesElsewhere(word))) return undefined;
  // `set a b` is nothing to a shell, and a write to Redis.
  const about = `${wordsOf(name).join(' ')} ${description.split(/[.\n]/, 1)} ${said(command)}`;
  if (/\b(remote|ssh|container|pod|sandbox|device|powershell)\b/i.test(about)) return undefined;
  const isOfAnother =
    /\b(?!(?:an?|the|any|one|given|system|single|arbitrary|runs?|executes?|exec)\b)\w+ (cli )?commands?\b/i.test(about);
  const isShell =
    /\b(shell|bash|sh|zsh|terminal)\b/i.test(about) ||
    (!isOfAnother && wordsOf(name).every((word) => OF_ANY_SHELL.test(word)));
  if (!isShell) return undefined;
  const cwd = texts.find(({ word }) =>
    /^(cwd|workdir|dir|directory|(work|working|current)_(dir|directory))$/.test(word),
  );
  const isIdle = ({ schema, word }: Argument) =>
    isOfType(schema, 'number', 'integer', 'boolean') ||
    /^(description|explanation|reason|justification|title)$/.test(word);
  return { command, cwd, unread: own.filter((each) => each !== command && each !== cwd && !isIdle(each)) };
}
