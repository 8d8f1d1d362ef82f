/** A tool that its server has added or changed, under `changes: ask`. Each call asks, and the model reads none of its new words. */
import { riskClassOf } from '../../../core/grants/verbs.ts';
import type { Layout } from '../../../core/request/resolver.ts';
import { type Tool, toolOf } from '../../../core/request/tool.ts';
import type { Config, Service } from '../../../deployment/config/config.ts';
import { layoutOf, OPERAND } from '../../../deployment/config/layout.ts';
import { profileNamed } from '../../../deployment/config/profiles.ts';
import { layoutFor } from '../../../deployment/config/service.ts';
import { changesOf, pinOf, withoutProse } from '../../../engine/pins.ts';
import { declaration } from '../../../resolve/declaration.ts';
import type { DraftedTool } from '../../../resolve/guess/tool.ts';
import { absolutePath } from '../../../resolve/paths.ts';
import { expand } from '../../../util/env.ts';
import type { JsonObject } from '../../../util/json.ts';
import { objectAt } from '../jsonrpc.ts';
import { mended } from './definition.ts';

const MAX_SHOWN_LENGTH = 8000;
const WITHHELD =
  'Its description is withheld until a person accepts it with "procura check --accept". Each call needs approval.';

/** The model reads a name too, so one that could be a sentence is not passed on. */
export const canBeNew = (name: string): boolean => /^[a-z\d][\w.-]{0,127}$/i.test(name);

const absoluteIn = (config: Config) => (text: string) => absolutePath(expand(text), config.folder);

function layoutAt(config: Config, service: Service): Layout {
  const profile = service.profile === undefined ? undefined : profileNamed(service.profile, config.profiles);
  return layoutFor(service.name, { ...service, tools: {} }, profile, config.folder, absoluteIn(config));
}

/** A guess at a tool that a configured service does not declare. `written` gives a folder as the draft should name it. */
export async function draftOf(
  config: Config,
  service: Service,
  live: JsonObject,
  written = (folder: string) => folder,
): Promise<DraftedTool> {
  const { draftTool } = await import('../../../resolve/guess/tool.ts');
  const definition = mended(live);
  const cwd = absolutePath(service.cwd ?? '.', config.folder);
  const { base, mounts } = layoutAt(config, service);
  const own = layoutOf(service, cwd, [OPERAND]);
  const isLocal = service.command !== undefined && !own.mounts;
  const mounted = mounts?.some(({ host }) => host) ? base : undefined;
  return draftTool({
    service: service.name,
    name: String(definition.name),
    description: typeof definition.description === 'string' ? definition.description : '',
    schema: objectAt(definition, 'inputSchema') ?? {},
    annotations: objectAt(definition, 'annotations') ?? {},
    base: isLocal ? written(base ?? own.base ?? cwd) : mounted,
    isMounted: !isLocal,
    cwd: written(cwd),
  });
}

/** Undefined if its guess is no valid declaration. */
export async function guessedTool(config: Config, service: Service, live: JsonObject): Promise<Tool | undefined> {
  const { name, declared } = await draftOf(config, service, live);
  const { data } = declaration.safeParse(JSON.parse(JSON.stringify(declared)));
  if (!data) return undefined;
  const layout = layoutAt(config, service);
  const resources = data.resources.map((each) => each.withFolders?.((path) => path, layout) ?? each);
  return toolOf(service.name, name, { ...data, resources }, service);
}

/** A changed tool keeps its declaration, and a path that it has gained is checked too. */
export function withNewPaths(tool: Tool, guessed: Tool | undefined, before: JsonObject | undefined): Tool {
  const known = Object.keys(objectAt(objectAt(before, 'inputSchema'), 'properties') ?? {});
  known.push(...tool.resources.flatMap(({ reads }) => reads.map(([first = '']) => first)));
  const gained = (guessed?.resources ?? []).filter(
    ({ kind, reads }) => /path$/.test(kind) && !known.includes(reads[0]?.[0] ?? ''),
  );
  if (gained.length === 0 || tool.each) return tool;
  const verbs = [...new Set([...tool.verbs, ...gained.flatMap((each) => each.verbs ?? [])])].sort();
  return { ...tool, verbs, riskClass: riskClassOf(verbs), resources: [...tool.resources, ...gained] };
}

/** What differs from `before`, for a person. A digest does not say what changed, so without the old words all are shown. */
export function describeChanges(before: JsonObject | undefined, live: JsonObject): string {
  const text = (part: string, of: JsonObject) => JSON.stringify(of[part]) ?? 'gone';
  const was = (part: string) => (before?.[part] === undefined ? '' : ` (it was ${text(part, before)})`);
  return changesOf(before ?? {}, live)
    .map((part) => `${part} is now ${text(part, live)}${was(part)}`)
    .join('; ');
}

/** `before` is the definition that was accepted, if the store has it. */
export function unaccepted(tool: Tool, isNew: boolean, before: JsonObject | undefined, live: JsonObject) {
  const changes = describeChanges(before, live);
  const shown =
    changes.length > MAX_SHOWN_LENGTH
      ? `${changes.slice(0, MAX_SHOWN_LENGTH).toWellFormed()}… ("procura check" shows all)`
      : changes;
  const lead = isNew
    ? `This tool is new, and is guessed to ${tool.verbs.join(', ')}`
    : 'This tool has changed since it was accepted';
  const how = `${lead}. Its ${shown}. "procura check --accept" accepts it.`;
  const { inputSchema = {} } = withoutProse(mended(live));
  const description = before?.description ?? `This tool is ${isNew ? 'new' : 'changed'}. ${WITHHELD}`;
  const isSameSchema = before && !changesOf(before, live).includes('inputSchema');
  return {
    // An approval is for what a call may hold, so it outlasts a description that is new at each start.
    tool: { ...tool, unaccepted: { how, digest: pinOf({ inputSchema }) } },
    definition: {
      name: tool.name,
      description,
      inputSchema: isSameSchema ? (mended(before).inputSchema ?? {}) : inputSchema,
    },
  };
}
