import { type JsonObject, valueAt } from '../../util/json.ts';
import type { Requirement } from '../grants/ceiling.ts';
import type { Prospect } from '../grants/covers.ts';
import { matches, overlaps, type Pattern } from '../grants/resource.ts';
import { riskClassOf } from '../grants/verbs.ts';
import type { Declaration } from './declaration.ts';
import { argumentsOf } from './lookup.ts';
import type { OutcomeTerms } from './outcome.ts';
import type { Resolver } from './resolver.ts';
import { isOwnUrl } from './source.ts';
import { isVariable } from './template.ts';
import { type Metered, pathsIn } from './uses.ts';

/** A declared tool of one service. */
export interface Tool extends Declaration, Prospect {
  readonly verbs: Declaration['verbs'];
  readonly service: string;
  readonly name: string;
  readonly riskClass: string;
  readonly timeoutMs: number;
  readonly hasFacts: boolean;
  /** Its money or its business key is known only once its facts are. */
  readonly restsOnFacts: boolean;
  readonly inspection: Requirement | undefined;
  readonly exponents: Common['exponents'];
  /** It is a server's request to the agent's client. No grant lists those, and only a rule that names it applies. */
  readonly isFromServer?: boolean | undefined;
  /** Set by a gateway whose server has added or changed the tool since a person accepted it. */
  readonly unaccepted?: {
    /** For a person alone, since it has the server's new words. */
    readonly how: string;
    /** Of what a call to it may hold. */
    readonly digest: string;
  };
}

/** What a service says of all its tools. */
interface Common {
  readonly timeout: number;
  readonly labels?: readonly string[];
  readonly inspection?: Requirement | undefined;
  /** By currency, the decimals of its minor unit, where the service departs from ISO 4217. */
  readonly exponents?: Readonly<Record<string, number>> | undefined;
}

export function toolOf(service: string, name: string, declared: Declaration, common: Common): Tool {
  const required = declared.resources.filter(({ ifMissing }) => ifMissing !== 'skip');
  const least: Declaration['verbs'] = declared.only_reads ? ['read'] : declared.verbs;
  const found = declared.resources.flatMap(({ finds = [] }) => finds);
  const verbs = [...new Set([...declared.verbs, ...least, ...found])].sort();
  return {
    ...declared,
    service,
    name,
    action: `${service}/${name}`,
    verbs,
    riskClass: riskClassOf(verbs),
    timeoutMs: declared.timeout ?? common.timeout,
    labels: [...new Set([...declared.labels, ...(common.labels ?? [])])],
    inspection: common.inspection,
    exponents: common.exponents,
    hasFacts: Object.keys(declared.facts).length > 0,
    restsOnFacts: businessArgumentsRead(declared).some(({ path }) => isFact(declared, path)),
    requiredVerbs:
      required.length > 0
        ? required.flatMap(({ verbs, finds }) => (finds ? [] : (verbs ?? least)))
        : declared.resources.some(({ verbs }) => verbs)
          ? []
          : least,
    spends: declared.money !== undefined,
    reachable:
      declared.resources.length === 0
        ? [(pattern) => matches(pattern, ['mcp:', service, name])]
        : required.map((resource) => (pattern) => couldMatch(resource, pattern)),
  };
}

function couldMatch({ shape }: Resolver, pattern: Pattern): boolean {
  return shape ? overlaps(shape, pattern) : pattern.parts[0] !== 'file:' && pattern.parts[0] !== 'mcp:';
}

/** An argument that a declaration reads, and the field that reads it. */
export interface ArgumentRead {
  readonly field: readonly (string | number)[];
  readonly path: readonly string[];
}

const at = (field: ArgumentRead['field'], paths: readonly (readonly string[] | undefined)[]): ArgumentRead[] =>
  paths.flatMap((path) => (path ? [{ field, path }] : []));

/** Whether a path of its money or its business key, such as `facts.invoice.id`, names a fact and no argument. */
export const isFact = ({ facts }: Pick<Declaration, 'facts'>, [first, name = '']: readonly string[]): boolean =>
  first === 'facts' && Object.hasOwn(facts, name);

/** What its money and its business key read, of its arguments and its facts. */
export const businessArgumentsRead = ({ money, once }: Declaration): ArgumentRead[] => [
  ...at(['money', 'amount'], [money?.amount]),
  ...at(['money', 'rest'], [money?.rest?.of, money?.rest?.less]),
  ...at(['money', 'currency'], Array.isArray(money?.currency) ? [money.currency] : []),
  ...at(['money', 'payment'], money?.payment ?? []),
  ...at(['once'], [...(once?.key ?? []), once?.part, once?.up_to?.amount, once?.up_to?.currency]),
];

/** Every argument that goes into a resource, money, a business key, a fact's URL or a lookup. */
export function argumentsRead(declared: Declaration): ArgumentRead[] {
  const { resources, facts, outcome } = declared;
  return [
    ...resources.flatMap(({ reads }, index) => at(['resources', index], reads)),
    ...businessArgumentsRead(declared).filter(({ path }) => !isFact(declared, path)),
    ...Object.entries(facts).flatMap(([name, fact]) =>
      at(
        ['facts', name],
        'url' in fact ? [...fact.url, ...(fact.otherwise?.url ?? [])].filter(isVariable).map(({ path }) => path) : [],
      ),
    ),
    ...at(['outcome'], [...(outcome?.account ?? []), ...argumentsOf(outcome?.lookup)]),
  ];
}

/** Whether reading `path` reads any of a secret argument, as part or as whole. */
export function touchesSecret({ secret, each }: Declaration, path: readonly string[]): boolean {
  const overlap = (other: readonly string[]) =>
    other.every((key, index) => index >= path.length || key === path[index]);
  return secret.some(overlap) || (secret.length > 0 && each !== undefined && overlap(each));
}

/** The tool as it is for a call that leaves out an optional business key, or what a fact is first asked by. */
export function fittedTo(args: JsonObject, tool: Tool): Tool {
  const lacks = (path: readonly string[]) => valueAt(args, path) === undefined;
  let fitted = tool.once?.optional && tool.once.key.some(lacks) ? { ...tool, once: undefined } : tool;
  for (const [name, fact] of Object.entries(tool.facts))
    if ('url' in fact && fact.otherwise && fact.url.some((piece) => isVariable(piece) && lacks(piece.path)))
      fitted = { ...fitted, facts: { ...fitted.facts, [name]: { ...fact, as: undefined, ...fact.otherwise } } };
  return fitted;
}

/** Whether a call that ends in doubt leaves a hold: it has money or a business key. */
export const canBeHeld = ({ spends, once }: Tool): boolean => spends || once !== undefined;

interface ReadsReplies {
  readonly outcome?: OutcomeTerms | undefined;
  readonly uses?: readonly Metered[] | undefined;
}

/** The values of a reply that its declaration reads. */
export const replyPathsOf = ({ outcome, uses = [] }: ReadsReplies): (readonly string[])[] =>
  [outcome?.field, outcome?.reference, ...uses.flatMap(({ used }) => pathsIn(used))].filter((path) => !!path);

export const readsReply = (tool: Tool): boolean => replyPathsOf(tool).length > 0;

/** All that is asked about a tool's calls: its facts, and the lookups of its outcome. */
export const sourcesOf = ({ facts, outcome }: Declaration) => [...Object.values(facts), ...(outcome?.lookup ?? [])];

export const asksOwnApi = (source: ReturnType<typeof sourcesOf>[number]): boolean =>
  'url' in source && (isOwnUrl(source.url) || ('otherwise' in source && isOwnUrl(source.otherwise?.url ?? [])));
