import type { Verb } from '../../core/grants/verbs.ts';
import type { JsonObject } from '../../util/json.ts';
import { type Argument, argumentsOf, isUrl, pathsAmong, shellAmong } from './arguments.ts';
import { membersOf, type Source, selfContained } from './members.ts';
import { type MoneyClues, moneyAmong, namesPayment } from './money.ts';
import { secretsAmong } from './secrets.ts';
import { type Basis, type Guess, guessVerbs, languageOf } from './verbs.ts';

type Missing = { default?: string; optional?: true };
type DraftedResource =
  | string
  | ({ path: string; base: string } & Missing)
  | ({ url: string } & Missing)
  | { command: string; cwd: string | undefined; base: string };

/** A declaration as it will be written, and what a reader should know about it. */
export interface DraftedTool {
  readonly name: string;
  readonly description: string;
  readonly schema: JsonObject;
  readonly basis: Basis;
  readonly declared: {
    readonly route?: string;
    readonly verbs: readonly Verb[];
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

interface Described {
  readonly name: string;
  readonly description: string;
  readonly schema: JsonObject;
  readonly annotations: JsonObject;
  /** Where relative paths start. Absent if the server's files are not this machine's. */
  readonly base?: string | undefined;
  /** Where the server starts, if that is elsewhere. */
  readonly cwd?: string | undefined;
  /** The schema in full, if `schema` was cut short. */
  readonly source?: Source;
  readonly money?: MoneyClues;
}

/** `revise` lets a caller that knows more correct the verbs. */
export function draftTool(tool: Described, revise = (guess: Guess, _needsAmount: boolean) => guess): DraftedTool {
  const { name, description, schema, annotations, base } = tool;
  const all = argumentsOf(schema);
  const spoken = languageOf(name, description, all);
  const shell = base !== undefined && spoken === 'shell commands' ? shellAmong(all, name) : undefined;
  const { paths, areLocal } = pathsAmong(shell ? [] : all, `${name.replaceAll('_', ' ')} ${description}`);
  const confined = base !== undefined && areLocal ? paths : [];
  const urls = shell ? [] : all.filter(isUrl);
  const members = membersOf(tool.source ?? selfContained(schema));
  const found = moneyAmong(members, tool.money ?? { isPayment: namesPayment(name), countsMinor: false });
  const clues = { name, annotations, isConfined: confined.length > 0, hasMoney: !!found, hasUrl: urls.length > 0 };
  const guess = guessVerbs(clues);
  const pays = found !== undefined && guess.verbs.includes('transact');
  // A payment is "executed" too, and its `code` is no program.
  const language = pays && spoken === 'code' ? undefined : spoken;
  const running: Guess = { verbs: pays ? ['execute', 'transact'] : ['execute'], basis: 'arguments' };
  const { verbs, basis } = revise(language ? running : guess, found?.isRequired === true);

  // In a batch, resources would name the arguments of an item. Paths must stay confined, and URLs give way to money.
  const stated = verbs.includes('transact') ? found?.declared : undefined;
  const counted = stated?.each && confined.length > 0 ? undefined : stated;
  const { each, ...money } = counted ?? {};
  const hidden = secretsAmong(members);
  const isHidden = (argument: Argument) => hidden.some((path) => argument.name.startsWith(`${path}.`));
  const links = each ? [] : urls.filter((url) => !isHidden(url));
  const resources = [
    ...(shell ? [{ command: shell.command.name, cwd: shell.cwd?.name, base: (tool.cwd ?? base) as string }] : []),
    ...confined.map((path) => ({ path: path.name, base: base as string, ...whenMissing(path) })),
    ...links.map((url) => ({ url: url.name, ...whenMissing(url) })),
  ];
  // What names a resource or money is evidence, so it cannot be secret too.
  const used = [...confined, ...links].map((argument) => argument.name);
  for (const path of [counted?.amount, counted?.currency])
    if (typeof path === 'string') used.push(each ? `${each}.${path}` : path);
  const secret = hidden.filter((path) => !used.some((other) => `${other}.`.startsWith(`${path}.`)));
  const warnings = [
    language && !shell && `takes ${language}, so it goes round resource rules: no grant or rule sees what it touches`,
    confined.length < paths.length &&
      `has a path (${paths.map((path) => path.name).join(', ')}) that may not be one of this machine, so no resource covers it`,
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
      each,
      resources: resources.length > 0 ? resources : undefined,
      money: counted && (money as typeof counted),
      secret: secret.length > 0 ? secret : undefined,
    },
    unread: shell?.unread.map((argument) => argument.name) ?? [],
    warnings: warnings.filter((warning) => typeof warning === 'string'),
  };
}

/** The server would use its own default unchecked, so the declaration supplies the same. */
function whenMissing({ isRequired, schema }: Argument): Missing {
  if (isRequired) return {};
  return typeof schema.default === 'string' && schema.default !== '' ? { default: schema.default } : { optional: true };
}
