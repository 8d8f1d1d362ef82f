/** The tools that a server has added or changed since they were accepted, and how each is accepted. */
import type { Tool } from '../../core/request/tool.ts';
import type { Service } from '../../deployment/config/config.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { changeOf } from '../../engine/admin/operator.ts';
import {
  acceptedDefinition,
  asDeclared,
  breaksPin,
  changesOf,
  formsOf,
  heldTo,
  pin,
  pinOf,
} from '../../engine/pins.ts';
import { flawAt } from '../../gateways/mcp/catalogue/definition.ts';
import { canBeNew, describeChanges, draftOf } from '../../gateways/mcp/catalogue/unaccepted.ts';
import { type JsonObject, stringify } from '../../util/json.ts';
import { append, entries, inline } from '../../util/yaml.ts';
import { portableOrHome } from './files.ts';
import type { Project } from './project.ts';
import { addToList, replaceScalar } from './yaml.ts';

export type Definitions = ReadonlyMap<string, JsonObject>;

export interface ToolChange {
  readonly path: readonly string[];
  /** What a person reads before they accept it. */
  readonly message: string;
  readonly isNew: boolean;
  /** It goes into the configuration, which a running gateway does not read again. */
  readonly needsRestart: boolean;
  accept(project: Project): Promise<void>;
}

interface Offered {
  readonly tenant: Tenant;
  readonly service: Service;
  /** Whose account the server was reached with, if it has a login. */
  readonly principal: string | undefined;
  /** What the server lists when it is started again. */
  readonly again: () => Promise<Definitions>;
}

/** Pins the declared tools that are seen for the first time, and finds those that differ from what was accepted. */
export async function toolChanges(offered: Offered, live: Definitions): Promise<ToolChange[]> {
  const { service } = offered;
  const changes: (ToolChange | undefined)[] = [];
  for (const [name, definition] of live) {
    const tool = service.tools.get(name);
    if (tool && service.pin) changes.push(await changed(offered, tool, definition));
    else if (!tool && service.changes === 'ask' && canBeNew(name) && !flawAt(service, definition))
      changes.push(await added(offered, name, definition));
  }
  return changes.filter((change) => change !== undefined);
}

const withoutDates = (text: unknown): string => String(text).replace(/\d{4}-\d\d-\d\d|\d\d?:\d\d(:\d\d)?/g, '');

/** A definition whose words are new at each start, or each day, is pinned with the description that the person read. */
async function steady({ service, again }: Offered, given: JsonObject, before: JsonObject | undefined) {
  const name = String(given.name);
  const next = (await again()).get(name) ?? given;
  const isDated =
    before?.description !== given.description && withoutDates(before?.description) === withoutDates(given.description);
  const declared = Object.hasOwn(service.descriptions, name) ? service.descriptions[name] : undefined;
  if (declared === undefined && !isDated && pinOf(next) === pinOf(given)) return { definition: given, note: '' };
  const description = declared ?? String(given.description ?? '');
  const pins = formsOf(next, description).map(pinOf);
  const forms = formsOf(given, description);
  const definition = forms.find((form) => pins.includes(pinOf(form))) ?? (forms[0] as JsonObject);
  if (declared !== undefined) return { definition, note: '' };
  return { definition, description, note: ' Its words keep changing, so the agent will always get these.' };
}

function withDescription(file: string, text: string, service: string, name: string, description: string | undefined) {
  return description === undefined
    ? text
    : append(file, text, ['services', service, 'descriptions'], entries({ [name]: description }));
}

async function added(offered: Offered, name: string, given: JsonObject): Promise<ToolChange> {
  const { tenant, service, principal } = offered;
  const { config } = tenant;
  const draft = await draftOf(config, service, given, (folder) => portableOrHome(folder, config.folder));
  const { definition, description, note } = await steady(offered, given, undefined);
  const action = `${service.name}/${name}`;
  return {
    path: ['services', service.name],
    message: `${action} is new, and is guessed to ${draft.declared.verbs.join(', ')}: its ${describeChanges(undefined, given)}.${note}`,
    isNew: true,
    needsRestart: true,
    async accept(project) {
      project.addTool(service.name, { ...draft, declared: { ...draft.declared, pin: pinOf(definition) } });
      project.edit((text) => withDescription(project.file, text, service.name, name, description));
      await pin(tenant, action, definition, changeOf(), principal);
    },
  };
}

async function changed(offered: Offered, tool: Tool, given: JsonObject): Promise<ToolChange | undefined> {
  const { tenant, service, principal } = offered;
  const { name, action } = tool;
  const live = asDeclared(service, tool, given);
  const isBroken = breaksPin(service, tool, live);
  const before = await (isBroken
    ? acceptedDefinition(tenant, service, tool, principal)
    : heldTo(tenant, service, tool, live, principal));
  if (!isBroken && changesOf(before ?? {}, live).length === 0) return undefined;
  const isProfiled = service.profiled.has(name);
  const path = ['services', service.name, isProfiled ? 'pins' : 'tools', name];
  const { definition, description, note } = isBroken
    ? await steady(offered, given, before)
    : { definition: live, note: '' };
  const gains =
    isBroken && !isProfiled && service.changes === 'ask' ? await gainsOf(offered, tool, before, given) : undefined;
  const gained = gains ? ` Its declaration gains ${inline(gains)}.` : '';
  return {
    path,
    message: `${action} has changed since ${isBroken ? 'it was pinned' : 'it was first seen'}: its ${describeChanges(before, live)}.${note}${gained}`,
    isNew: false,
    needsRestart: isBroken,
    async accept(project) {
      const { file } = project;
      if (isBroken)
        project.edit((old) => {
          let text = replaceScalar(file, old, isProfiled ? path : [...path, 'pin'], pinOf(definition));
          for (const key of ['verbs', 'resources'] as const)
            for (const item of gains?.[key] ?? []) text = addToList(file, text, [...path, key], item);
          text = append(file, text, [...path, 'only_reads'], entries(gains?.only_reads ?? {}));
          return withDescription(file, text, service.name, name, description);
        });
      await pin(tenant, action, definition, changeOf(), principal);
    },
  };
}

/** What a guess finds now that it did not find before, such as a new path or a flag that deletes. Nothing is taken away. */
async function gainsOf(
  { tenant: { config }, service }: Offered,
  tool: Tool,
  before: JsonObject | undefined,
  given: JsonObject,
) {
  const guess = async (definition: JsonObject) =>
    (await draftOf(config, service, definition, (folder) => portableOrHome(folder, config.folder))).declared;
  const [was, now] = [before && (await guess(before)), await guess(given)];
  const verbs = now.verbs.filter((verb) => !tool.verbs.includes(verb) && !was?.verbs.includes(verb));
  const read = tool.resources.flatMap(({ reads }) => reads.map((path) => path.join('.')));
  const fresh = (now.resources ?? []).filter(
    (each) => !was?.resources?.some((old) => stringify(old) === stringify(each)),
  );
  const unread = fresh.filter((each) => typeof each !== 'string' && !read.includes(String(Object.values(each)[0])));
  // A path that has only some of the verbs comes with a resource for the others.
  const hasOwnVerbs = unread.some((each) => Object(each).verbs);
  const resources = hasOwnVerbs ? [...fresh.filter((each) => typeof each === 'string'), ...unread] : unread;
  const mayOnlyRead = verbs.length > 0 && tool.verbs.join() === 'read';
  const switches = Object.entries(now.only_reads ?? {}).filter(([name]) =>
    tool.only_reads ? !(name in tool.only_reads) && !(name in (was?.only_reads ?? {})) : mayOnlyRead,
  );
  if (verbs.length + resources.length + switches.length === 0) return undefined;
  return {
    verbs: verbs.length > 0 ? verbs : undefined,
    resources: resources.length > 0 ? resources : undefined,
    only_reads: switches.length > 0 ? Object.fromEntries(switches) : undefined,
  };
}
