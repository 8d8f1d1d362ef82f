/** Fixtures that say what the starter policy does with each tool. Only one of each kind is written. */
import { rulesAskingFor } from '../../core/policy/starter.ts';
import { type Argument, argumentsOf } from '../../resolve/guess/arguments.ts';
import { isList, isObject, type Json, type JsonObject, listOr, withValueAt } from '../../util/json.ts';
import { portable } from './files.ts';
import { argumentsNaming, dependsOnCall } from './starter.ts';
import type { DraftedService, DraftedTool } from './tool.ts';

const MAX_DEPTH = 4;

export interface DraftedFixture {
  readonly name: string;
  readonly tool: string;
  readonly args: JsonObject | undefined;
  readonly grant?: object;
  readonly expect: 'allow' | 'approval' | 'deny';
  readonly code?: string;
  readonly rule?: string | undefined;
}

function sampleOf({ schema, word }: Argument, root: JsonObject, depth: number): Json {
  const { type, items, minimum } = schema;
  const [stated] = [schema.const, ...(isList(schema.enum) ? schema.enum : []), schema.default].filter(
    (each) => each != null,
  );
  if (stated !== undefined) return stated;
  switch ([type].flat()[0]) {
    case 'object':
      return sampleArguments(schema, root, depth + 1);
    case 'array':
      return isObject(items) && depth < MAX_DEPTH
        ? [sampleOf({ schema: items, word } as Argument, root, depth + 1)]
        : [];
    case 'number':
    case 'integer':
      return typeof minimum === 'number' ? Math.max(1, Math.ceil(minimum)) : 1;
    case 'boolean':
      return false;
  }
  if (/currency|ccy/.test(word)) return 'EUR';
  return /amount|cents|value|total|sum|price/.test(word) ? '10' : 'example';
}

function sampleArguments(schema: JsonObject, root: JsonObject, depth: number): JsonObject {
  // A sample takes the first branch, so it has what that one requires.
  const isNeeded = (each: Argument) => !each.parent && (each.isRequired || listOr(schema.required).includes(each.name));
  const needed = depth > MAX_DEPTH ? [] : argumentsOf(schema, root).filter(isNeeded);
  return Object.fromEntries(needed.map((each) => [each.name, sampleOf(each, root, depth)]));
}

/** A call whose path arguments name `file`. */
function callOf({ schema, declared }: DraftedTool, file: string): JsonObject | undefined {
  const all = argumentsOf(schema);
  let args = sampleArguments(schema, schema, 0);
  for (const [index, resource] of (declared.resources ?? []).entries()) {
    if (typeof resource === 'string' || !('path' in resource || 'url' in resource)) continue;
    const [name, value] =
      'path' in resource
        ? [resource.path, index > 0 ? `${file}.${index}` : file]
        : [resource.url, 'https://example.com/'];
    const argument = all.find((each) => each.name === name);
    if (argument?.parent && !argument.isRequired) continue;
    args = withValueAt(args, name.split('.'), argument?.schema.items ? [value] : value);
  }
  return Object.keys(args).length > 0 ? args : undefined;
}

/** `folder` is that of the fixtures' file, and `root` the configuration's. */
export function fixturesOf(service: DraftedService, root: string, folder: string): DraftedFixture[] {
  const { name, folders } = service;
  const tools = service.tools.filter(({ profiled }) => profiled?.hasSample !== false);
  const call = (tool: DraftedTool, what: string, file = 'notes.txt') => ({
    name: `${name}: ${tool.name.slice(0, 128)} ${what}`,
    tool: `${name}/${tool.name}`,
    args: callOf(tool, file),
  });
  const ordinary = tools
    .filter((tool) => !dependsOnCall(tool))
    .map((tool): DraftedFixture => {
      const [concern] = rulesAskingFor(tool.declared.verbs);
      return concern
        ? { ...call(tool, 'asks'), expect: 'approval', rule: `${name}-${concern}` }
        : { ...call(tool, 'runs'), expect: 'allow' };
    });
  const commands = tools.flatMap((tool) =>
    argumentsNaming(tool, 'command').map((argument): DraftedFixture => {
      const { args, ...named } = call(tool, 'is refused a secret file');
      return {
        ...named,
        args: withValueAt(args ?? {}, [argument], 'cat .env'),
        expect: 'deny',
        rule: `${name}-secrets`,
      };
    }),
  );
  const onFiles = tools.filter((tool) => argumentsNaming(tool, 'path').some((path) => !path.includes('.')));
  const [first] = onFiles;
  if (!first || 'mounts' in service.settings) return [...ordinary, ...commands];
  const writers = onFiles.filter(({ declared }) => declared.verbs.includes('update')).slice(0, 1);
  const grant = { resources: [`${portable(folders[0] as string, root, folder)}/**`] };
  return [
    ...ordinary,
    { ...call(first, 'is refused a secret file', '.env'), expect: 'deny', rule: `${name}-secrets` },
    ...writers.map(
      (tool): DraftedFixture => ({
        ...call(tool, "asks for the client's settings", '.mcp.json'),
        expect: 'approval',
        rule: `${name}-settings`,
      }),
    ),
    {
      ...call(first, 'stays in the granted folder', '../notes.txt'),
      grant,
      expect: 'deny',
      code: 'RESOURCE_NOT_ALLOWED',
    },
  ];
}
