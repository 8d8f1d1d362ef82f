/** Drafts the declaration of a tool from what its server or its API's document says of it. */
import type { Verb } from '../../core/grants/verbs.ts';
import type { JsonObject } from '../../util/json.ts';
import { type Argument, argumentsOf, isText, isUrl, said } from './arguments.ts';
import { type Language, languageOf, passthroughAmong, type ShellArguments, shellAmong } from './languages.ts';
import { membersOf, type Source, selfContained } from './members.ts';
import { type MoneyClues, moneyAmong, namesPayment } from './money.ts';
import { phraseOf } from './names.ts';
import { editsOnly, isOfThisMachine, type PlacedPath, placePaths } from './paths.ts';
import { type DraftedResource, pathResource, subjectOf, toolResource, whenMissing } from './resources.ts';
import { secretsAmong } from './secrets.ts';
import type { Scalar, Switch } from './switches.ts';
import { asking, type Basis, type Guess, guessVerbs, ROUTINE } from './verbs.ts';

/** No guess reads more of a description than this. */
const MAX_DESCRIPTION_LENGTH = 4000;

/** A declaration as it will be written, and what a reader should know about it. */
export interface DraftedTool {
  readonly name: string;
  readonly description: string;
  readonly schema: JsonObject;
  readonly basis: Basis;
  readonly declared: {
    readonly route?: string;
    readonly http?: object | undefined;
    readonly verbs: readonly Verb[];
    readonly only_reads?: Readonly<Record<string, readonly Scalar[]>> | undefined;
    readonly each?: string | undefined;
    readonly resources?: readonly DraftedResource[] | undefined;
    readonly money?: { readonly amount: string; readonly currency: string | object } | undefined;
    readonly secret?: readonly string[] | undefined;
    readonly pin?: string;
    readonly schema?: JsonObject;
  };
  /** Present if a profile declares it, so that only its pin is written. */
  readonly profiled?: {
    readonly verbs: readonly Verb[];
    readonly dependsOnCall: boolean;
    /** A call can be made up for a fixture. */
    readonly hasSample: boolean;
    readonly hasPaths: boolean;
    /** What its grant must cover besides the service's folders. */
    readonly reaches: readonly string[];
  };
  /** The arguments of a shell tool that could change what its command does. */
  readonly unread?: readonly string[];
  readonly warnings: readonly string[];
}

export interface Described {
  /** Of an MCP server. An API's operation has its route to say what it does and touches. */
  readonly service?: string;
  readonly name: string;
  readonly description: string;
  readonly schema: JsonObject;
  readonly annotations: JsonObject;
  /** Where relative paths start. Absent if the server's files are not this machine's. */
  readonly base?: string | undefined;
  /** `base` is a container's, which has folders of this machine but a shell of its own. */
  readonly isMounted?: boolean | undefined;
  /** Where the server starts, if that is elsewhere. */
  readonly cwd?: string | undefined;
  /** The schema in full, if `schema` was cut short. */
  readonly source?: Source;
  readonly money?: MoneyClues;
}

/** `revise` lets a caller that knows more correct the verbs. */
export function draftTool(tool: Described, revise = (guess: Guess, _needsAmount: boolean) => guess): DraftedTool {
  const { service, name, schema, annotations, base } = tool;
  const description = tool.description.slice(0, MAX_DESCRIPTION_LENGTH);
  const all = argumentsOf(schema);
  const spoken = languageOf(name, description, all) ?? (service ? passthroughAmong(name, all) : undefined);
  const shell =
    base !== undefined && !tool.isMounted && spoken?.name === 'shell commands'
      ? shellAmong(all, name, description)
      : undefined;
  const isHere = base !== undefined;
  const placed =
    shell || !service
      ? []
      : placePaths(
          all.filter((each) => each !== spoken?.argument),
          name,
          description,
          isHere,
        );
  const urls = shell ? [] : all.filter(isUrl);
  const members = membersOf(tool.source ?? selfContained(schema));
  const found = moneyAmong(members, tool.money ?? { isPayment: namesPayment(name), countsMinor: false });
  const clues = { service, name, description, annotations, all, paths: placed, hasMoney: !!found };
  const guess = guessVerbs({ ...clues, editsOnly: editsOnly(name, description, all, placed) });
  const pays = found !== undefined && guess.verbs.includes('transact');
  // A payment is "executed" too, and its `code` is no program.
  const language = pays && spoken?.name === 'code' ? undefined : spoken;
  const sql =
    service && language?.name === 'SQL' && !pays && onlyRuns(name, guess, language, all)
      ? language.argument
      : undefined;
  const besides = shell || sql ? [] : guess.verbs.filter((verb) => !ROUTINE.includes(verb) && verb !== 'publish');
  const running: Guess = { verbs: sql ? ['read'] : [...new Set(['execute', ...besides] as const)], basis: 'arguments' };
  const reaching = withReach(guess, placed, urls, service !== undefined);
  const { verbs, basis, only_reads } = {
    only_reads: undefined,
    ...revise(language ? running : reaching, found?.isRequired === true),
  };

  // In a batch, resources would name the arguments of an item. Paths must stay confined, and URLs give way to money.
  const stated = verbs.includes('transact') ? found?.declared : undefined;
  const counted = stated?.each && placed.some(isOfThisMachine) ? undefined : stated;
  const { each, ...money } = counted ?? {};
  const hidden = secretsAmong(members);
  const isHidden = (argument: Argument) => hidden.some((path) => `${argument.name}.`.startsWith(`${path}.`));
  const links = each ? [] : urls.filter((url) => !hidden.some((path) => url.name.startsWith(`${path}.`)));
  const paths = each ? [] : placed.filter((path) => isOfThisMachine(path) || !(path.pick || isHidden(path.argument)));
  const reads = !language && guess.switches !== undefined;
  const resources = [
    ...(shell ? [commandResource(shell, (tool.cwd ?? base) as string)] : []),
    ...(sql ? [sqlResource(sql, tool)] : []),
    // A call with no resource would have every verb that a statement can.
    ...(service && sql?.isRequired === false ? [{ uri: toolResource(service, name), verbs }] : []),
    ...(service && !shell && !each
      ? placesOf(
          tool,
          service,
          all.filter((one) => !isHidden(one)),
          paths,
          sql ? 'sql' : reads ? 'read' : 'change',
        )
      : []),
    ...links.map((url) => ({ url: url.name, ...whenMissing(url) })),
  ];
  // What names a resource or money is evidence, so it cannot be secret too.
  const used = [
    ...paths.map(({ argument, pick }) => (pick ? `${argument.name}.${pick}` : argument.name)),
    ...links.map((url) => url.name),
  ];
  for (const path of [counted?.amount, counted?.currency])
    if (typeof path === 'string') used.push(each ? `${each}.${path}` : path);
  const secret = hidden.filter((path) => !used.some((other) => `${other}.`.startsWith(`${path}.`)));
  const unplaced = paths.filter(({ place }) => place === 'unknown').map(({ argument }) => argument.name);
  const warnings = [
    language &&
      !shell &&
      !sql &&
      `takes ${language.name}, so it goes round resource rules: no grant or rule sees what it touches`,
    unplaced.length > 0 &&
      `has a path (${unplaced.join(', ')}) that may not be one of this machine, so only its name is checked`,
    verbs.includes('transact') &&
      !counted &&
      'may move money, but no budget counts it until you declare its amount and currency under money',
    counted &&
      found?.optional[0] &&
      `is refused without ${found.optional.join(' and ')}, since no budget could count it then`,
    counted && found?.extras[0] && `may charge ${found.extras.join(' and ')} on top, which no budget counts`,
    members.some(({ isUnread }) => isUnread) && 'has arguments that are too large to search, so they count as secret',
  ];
  return {
    name,
    description,
    schema,
    basis,
    declared: {
      verbs,
      only_reads,
      each,
      resources: resources.length > 0 ? resources : undefined,
      money: counted && (money as typeof counted),
      secret: secret.length > 0 ? secret : undefined,
    },
    unread: shell?.unread.map((argument) => argument.name) ?? [],
    warnings: warnings.filter((warning) => typeof warning === 'string'),
  };
}

/** Whether a tool does what its statement says and no more. `create_view` and `apply_migration` keep theirs. */
function onlyRuns(name: string, guess: Guess, { argument }: Language, all: readonly Argument[]): boolean {
  const others = all.filter((each) => each !== argument);
  const isGeneric =
    /\b(query|sql|statement|select)s?$|^(run|exec|execute)$/.test(phraseOf(name)) &&
    !/\b(create|save|add|schedule|update|delete|export|store|share|register)\b/.test(phraseOf(name));
  const isPlain = !guess.verbs.includes('issue_credential') && !guess.switches?.length && !languageOf(name, '', others);
  const sends = others.some(
    (each) =>
      isUrl(each) ||
      (/(^|_)(dest|destination|output|save|into|target)(_|$)/.test(each.word) && each.word !== 'output_format'),
  );
  // Without its statement, such a tool may run one that it has stored.
  const hasOtherWay = !argument.isRequired && others.some(isText);
  return (
    !argument.parent &&
    isPlain &&
    !sends &&
    ((isGeneric && !hasOtherWay) ||
      /^(explain|analy[sz]e)\b/.test(phraseOf(name)) ||
      (guess.switches !== undefined && !hasOtherWay))
  );
}

/** A read does more where it is given a URL to reach, a file to write, or a path that nothing places. */
function withReach(
  guess: Guess,
  paths: readonly PlacedPath[],
  urls: readonly Argument[],
  isPerCall: boolean,
): Guess & Pick<DraftedTool['declared'], 'only_reads'> {
  if (!guess.switches) return guess;
  const given = (argument: Argument, verbs: readonly Verb[]): Switch => ({
    argument,
    verbs,
    harmless: argument.isRequired || (argument.schema.default ?? '') !== '' ? [] : [null],
  });
  const switches = [
    ...(isPerCall ? guess.switches.map((each) => ({ ...each, verbs: asking(each.verbs) })) : []),
    ...urls.map((url) => given(url, ['communicate'])),
    ...paths.flatMap((path) => {
      if (isOfThisMachine(path)) return path.isOutput ? given(path.argument, asking(['create', 'update'])) : [];
      return path.place === 'unknown' ? given(path.argument, ['execute']) : [];
    }),
  ];
  const verbs = [...new Set([...guess.verbs, ...switches.flatMap((each) => each.verbs)])];
  const canOnlyRead =
    isPerCall &&
    guess.verbs.join() === 'read' &&
    switches.length > 0 &&
    switches.every(({ harmless }) => harmless.length > 0);
  return {
    verbs,
    basis: switches.length > 0 ? 'arguments' : guess.basis,
    only_reads: canOnlyRead
      ? Object.fromEntries(switches.map(({ argument, harmless }) => [argument.name, harmless]))
      : undefined,
  };
}

const commandResource = ({ command, cwd }: ShellArguments, base: string): DraftedResource => ({
  command: command.name,
  cwd: cwd?.name,
  base,
});

function sqlResource(argument: Argument, { service, name, description }: Described): DraftedResource {
  const about = `${service} ${name} ${description} ${said(argument)}`;
  const isPostgres =
    /postgres/i.test(about) && !/mysql|maria|sqlite|sql server|mssql|oracle|clickhouse|snowflake|duckdb/i.test(about);
  return {
    sql: argument.name,
    dialect: isPostgres ? 'postgresql' : undefined,
    optional: !argument.isRequired || undefined,
  };
}

/** What the call is about, and its paths. A path of a read has verbs of its own only where another is written. */
function placesOf(
  { name, base }: Described,
  service: string,
  all: readonly Argument[],
  paths: readonly PlacedPath[],
  kind: 'read' | 'change' | 'sql',
): DraftedResource[] {
  const local = paths.filter(isOfThisMachine);
  if (kind === 'sql') return local.map((path) => pathResource(path, base, '', ['read']));
  const subject = subjectOf(
    service,
    all.filter((each) => !paths.some(({ argument }) => argument === each)),
  );
  const saves = kind === 'read' && local.some(({ isOutput }) => isOutput);
  const verbsOf = ({ isOutput }: PlacedPath): Verb[] | undefined =>
    !saves ? undefined : isOutput ? ['create', 'update'] : ['read'];
  const own = local.length < paths.length ? undefined : (subject ?? (saves ? toolResource(service, name) : undefined));
  const under = `${subject ?? `mcp://${service}`}/files`;
  return [...(own ? [own] : []), ...paths.map((path) => pathResource(path, base, under, verbsOf(path)))];
}
