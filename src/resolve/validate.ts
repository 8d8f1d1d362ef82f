/** Step 1: from the arguments that a caller gave to the request that is judged and sent. */

import { type Resource, resourceAt } from '../core/grants/resource.ts';
import type { ProgramStep } from '../core/request/command.ts';
import { freeze, type SizeLimits } from '../core/request/freeze.ts';
import { type Item, isPlain, requestOf, type Sloppy, type ToolRequest, viewsOf } from '../core/request/request.ts';
import { type Effect, MAX_RESOURCES, type Scope, tooManyResources } from '../core/request/resolver.ts';
import { fillUrl, invalidArgument } from '../core/request/template.ts';
import { argumentsRead, fittedTo, type Tool } from '../core/request/tool.ts';
import { mostOf, pathsIn } from '../core/request/uses.ts';
import type { Workspace } from '../core/request/workspace.ts';
import { inItem, ProcuraError, refusal } from '../util/errors.ts';
import { canonical, isList, isObject, type JsonObject, someText, valueAt, withValueAt } from '../util/json.ts';
import { hasMask } from '../util/secrets.ts';
import { keyOf, MAX_KEY_LENGTH, moneyOf } from './business.ts';
import { callOnlyReads } from './only-reads.ts';
import { validateArguments } from './schema.ts';
import { refuseUnread } from './unread.ts';

const READ: Tool['verbs'] = ['read'];
/** The keys of a batch may average this length, since its record keeps them all. */
const MAX_MEAN_KEY_LENGTH = 512;
const MAX_URI_CHARACTERS = 8 * 1024 * 1024;

/** The part of the configuration that step 1 reads. */
export interface Bounds extends Pick<Scope, 'ownFiles' | 'privateFiles' | 'hasCodingAgent'> {
  readonly limits: SizeLimits & { readonly batchItems: number };
}

type ToolScope = Scope & { readonly tool: Tool };

type Paths = readonly (readonly string[])[];

/** What `validate` must wait for before it takes a call of this tool. Undefined if there is nothing. */
export function loadResolvers({ resources }: Tool): Promise<unknown> | undefined {
  const loading = resources.map(({ load }) => load?.()).filter((each) => each !== undefined);
  return loading.length > 0 ? Promise.all(loading) : undefined;
}

/** Freezes the arguments and derives what they touch. Throws a ProcuraError that names the cause. */
export function validate(
  declared: Tool,
  input: unknown,
  liveSchemas: readonly JsonObject[],
  bounds: Bounds,
  workspace: Workspace,
  known: Pick<Scope, 'memory' | 'consoleUrl'> = {},
): ToolRequest {
  const frozen = freeze(input === undefined ? {} : input, bounds.limits);
  if (!isObject(frozen)) throw refusal('ARGUMENTS_INVALID', 'the arguments must be an object');
  const tool = fittedTo(frozen, declared);
  if (someText(frozen, hasMask)) {
    const fix = 'Leave that part as it is, and change only what lies around it';
    throw refusal(
      'MASK_IN_ARGUMENTS',
      `it holds a mask that Procura put over a secret, and would replace the secret with that. ${fix}`,
    );
  }
  if (tool.takes) refuseUnread(tool.takes, frozen);
  if (tool.schema) validateArguments(tool.schema, frozen, tool.secret);
  const sloppy: Sloppy[] = [];
  for (const schema of liveSchemas) sloppy.push(...validateArguments(schema, frozen, tool.secret, true));
  if (sloppy.length > 0) refuseSloppy(sloppy, readBy(tool));
  const completed = (request: ToolRequest): ToolRequest => {
    const metered = tool.uses ? { ...request, uses: mostOf(tool.uses, request.args) } : request;
    return sloppy.length > 0 ? { ...metered, sloppy } : metered;
  };

  const { ownFiles, privateFiles, hasCodingAgent } = bounds;
  const scope = { tool, ownFiles, privateFiles, hasCodingAgent, workspace, count: counter(), ...known };
  if (!tool.each) {
    const item = derive(frozen, scope, withoutBlanks(frozen, liveSchemas.at(-1)));
    return completed(requestOf(tool, item.args, [item]));
  }
  const derived = batchOf(tool, frozen, tool.each, bounds).map((item, index) => deriveInBatch(item, index, scope));
  const args = withValueAt(frozen, tool.each, Object.freeze(derived.map((item) => item.args)));
  const items = derived.map((item) => ({ ...item, views: viewsOf(item.args, args) }));
  return completed(requestOf(tool, args, items));
}

/** Throws for an argument that something reads: the server might not read it the same way. The empty path reads all. */
export function refuseSloppy(sloppy: readonly Sloppy[], read: Paths): void {
  const found = sloppy.find(({ name }) => read.some(([first = name]) => first === name));
  if (found) throw refusal('ARGUMENTS_INVALID', found.why);
}

const readBy = (tool: Tool): Paths => [
  ...argumentsRead(tool).map(({ path }) => path),
  ...tool.secret,
  ...(tool.uses ?? []).flatMap(({ most }) => pathsIn(most)),
  ...(tool.each ? [tool.each] : []),
  ...(Object.values(tool.facts).some((fact) => 'function' in fact) ? [[]] : []),
];

/** Where a server's own default is the empty text, to send that is to leave the argument out. */
function withoutBlanks(args: JsonObject, schema: JsonObject | undefined): JsonObject {
  if (!schema || !Object.values(args).includes('')) return args;
  const isBlank = (name: string) => args[name] === '' && valueAt(schema, ['properties', name, 'default']) === '';
  return Object.fromEntries(Object.entries(args).filter(([name]) => !isBlank(name)));
}

/** Counts a call's resources as they are made. Lists in a template multiply, so a small call can name very many. */
function counter(): Scope['count'] {
  let resources = 0;
  let characters = 0;
  return (uri) => {
    if (++resources > MAX_RESOURCES) throw tooManyResources();
    characters += uri.length;
    if (characters > MAX_URI_CHARACTERS)
      throw refusal('REQUEST_TOO_LARGE', "the URIs of the call's resources are longer than 8 MiB together");
  };
}

function batchOf({ once }: Tool, args: JsonObject, each: readonly string[], { limits }: Bounds): readonly JsonObject[] {
  const list = valueAt(args, each);
  if (!isList(list) || list.length === 0 || !list.every(isObject)) {
    throw invalidArgument(each, 'must be a list of one or more objects');
  }
  if (list.length > limits.batchItems)
    throw refusal('REQUEST_TOO_LARGE', `a batch has at most ${limits.batchItems} items`);
  const parts = list.flatMap((item) => once?.key.map((path) => canonical(valueAt(item, path) ?? '')) ?? []);
  const allowed = (once?.key.length ?? 0) * MAX_KEY_LENGTH + list.length * MAX_MEAN_KEY_LENGTH;
  if (parts.reduce((sum, part) => sum + part.length, 0) > allowed)
    throw refusal('REQUEST_TOO_LARGE', `the business keys of the batch are longer than ${allowed} characters together`);
  return list;
}

function deriveInBatch(args: JsonObject, index: number, scope: ToolScope): Item {
  try {
    return derive(args, scope);
  } catch (error) {
    if (!(error instanceof ProcuraError)) throw error;
    throw new ProcuraError(error.reasons.map((each) => ({ ...each, detail: inItem(index + 1, each.detail) })));
  }
}

function derive(given: JsonObject, declared: ToolScope, stated = given): Item {
  const scope = callOnlyReads(declared.tool, stated)
    ? { ...declared, tool: { ...declared.tool, verbs: READ } }
    : declared;
  const { tool } = scope;
  let args = given;
  const found: Effect[] = [];
  let summary: string | undefined;
  let forms: Resource[] | undefined;
  let steps: readonly ProgramStep[] | undefined;
  for (const resolver of tool.resources) {
    const resolved = resolver.resolve(stated, scope);
    const { effects, rewrites } = resolved;
    found.push(...effects);
    summary ??= resolved.summary;
    steps ??= resolved.steps;
    if (resolved.form) forms = [...(forms ?? []), resolved.form];
    for (const { path, value } of rewrites) args = withValueAt(args, path, value);
  }
  if (found.length === 0) found.push({ verbs: tool.verbs, resources: [resourceAt(['mcp:', tool.service, tool.name])] });
  // A URL that cannot be filled is the caller's mistake, and must not look like an outage in step 4.
  for (const fact of Object.values(tool.facts)) if ('url' in fact) fillUrl(fact.url, args, String);
  const joined =
    found.length === 1 ? found : [...joinedByVerbs(found.filter(isPlain)), ...found.filter((each) => !isPlain(each))];
  const effects = tool.unaccepted ? joined.map(asUnaccepted) : joined;
  const resources = found.length === 1 ? (found[0] as Effect).resources : found.flatMap((each) => each.resources);
  return {
    args,
    views: [[args]],
    effects,
    resources,
    money: tool.restsOnFacts ? undefined : moneyOf(tool, args),
    key: tool.restsOnFacts ? undefined : keyOf(tool, args),
    summary,
    forms,
    steps,
  };
}

const asUnaccepted = (effect: Effect): Effect => ({ ...effect, traits: [...(effect.traits ?? []), 'unaccepted'] });

function joinedByVerbs(effects: readonly Effect[]): Effect[] {
  const joined = new Map<string, Effect>();
  for (const { verbs, resources } of effects) {
    const before = joined.get(verbs.join())?.resources ?? [];
    joined.set(verbs.join(), { verbs, resources: [...before, ...resources] });
  }
  return [...joined.values()];
}
