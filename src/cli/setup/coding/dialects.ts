/** How each client writes down an MCP server. */
import { join } from 'node:path';
import { REFERENCE, type ServerSpec } from '../../../deployment/variables.ts';
import type { ClientName, Surroundings } from '../../../gateways/agent/client.ts';
import { claudeFolder, claudeStateFile } from '../../../gateways/agent/clients/claude-needs.ts';
import { codexFolder } from '../../../gateways/agent/clients/codex-needs.ts';
import { geminiFolder } from '../../../gateways/agent/clients/gemini-needs.ts';
import { opencodeFolder } from '../../../gateways/agent/clients/opencode-needs.ts';
import { settingsIn } from '../../../gateways/agent/clients/settings.ts';
import { isList, isObject, type Json, type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import type { Strings } from '../launch.ts';
import { type Changes, type Format, JSONC } from './format.ts';
import { TOML } from './toml.ts';

/** A file of the user's own that is broken says nothing, as it does to its client. */
function read(file: string): JsonObject {
  try {
    return settingsIn(file);
  } catch {
    return {};
  }
}

export interface Dialect {
  readonly format: Format;
  /** The project's files that list servers. */
  readonly paths: readonly string[];
  /** Other files and folders by which the client shows in a project. */
  readonly signs: readonly string[];
  /** The key of the list. */
  readonly list: string;
  /** The keys of an entry that say how its server is reached. */
  readonly keys: readonly string[];
  /** The key that limits a call's time, and its units in a second. */
  readonly timeout: { readonly key: string; readonly perSecond: number };
  /** An entry under Claude Code's names for its keys, with its variables in the configuration's form. */
  read(entry: JsonObject): Changes;
  /** Why the gateway cannot stand in, besides the reasons that hold for every client. */
  obstacle?(entry: JsonObject): string | undefined;
  write(server: Omit<ServerSpec, 'oauth'>, was: JsonObject): Changes;
  /** The names of the project's servers that are turned off elsewhere than in their entries. */
  disabled?(where: Surroundings): Json[];
  /** The lists of servers that are the user's own, by their files. */
  elsewhere(where: Surroundings): [file: string, list: Json | undefined][];
  /** For a client that keeps the user's variables from a server: those that the gateway's entry must name. */
  forwarded?(fromEnvironment: readonly string[], stored: readonly string[]): readonly string[];
}

function mapStrings(value: Json | undefined, map: (text: string) => string): Json | undefined {
  const each = (item: Json) => (typeof item === 'string' ? map(item) : item);
  if (isList(value)) return value.map(each);
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, each(item)]));
  return value === undefined ? undefined : each(value);
}

const reworded = (entry: Changes, map: (text: string) => string): Changes =>
  Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, mapStrings(value, map)]));

const unlessEmpty = <T extends object>(value: T | undefined): T | undefined =>
  value && Object.keys(value).length > 0 ? value : undefined;

const claudeProject = (where: Surroundings, file = claudeStateFile(where)): JsonObject =>
  objectOr(objectOr(read(file).projects)[where.root]);

/** `local` is the file that has the entries, if they are a project's in the user's own state and not in .mcp.json. */
export function disabledInClaude(where: Surroundings, local?: string): Json[] {
  const project = claudeProject(where, local);
  const files = [
    join(claudeFolder(where), 'settings.json'),
    ...['settings.json', 'settings.local.json'].map((name) => join(where.root, '.claude', name)),
  ];
  const ofFile = local ? [] : [project, ...files.map(read)].flatMap((each) => listOr(each.disabledMcpjsonServers));
  return [...listOr(project.disabledMcpServers), ...ofFile];
}

const claude: Dialect = {
  format: JSONC,
  paths: ['.mcp.json'],
  signs: ['.claude', 'CLAUDE.md'],
  list: 'mcpServers',
  keys: ['type', 'command', 'args', 'env', 'cwd', 'url', 'headers', 'oauth'],
  timeout: { key: 'timeout', perSecond: 1000 },
  read: (entry) => entry,
  write: ({ transport = 'http', ...server }, was) => ({
    type: server.url === undefined ? was.type && 'stdio' : transport,
    ...server,
  }),
  disabled: (where) => disabledInClaude(where),
  elsewhere: (where) => [
    [claudeStateFile(where), read(claudeStateFile(where)).mcpServers],
    [claudeStateFile(where), claudeProject(where).mcpServers],
  ],
};

/** The name of the variable, if a text is nothing else. */
const variableIn = (text: string, before = ''): string | undefined =>
  new RegExp(`^${before}\\$\\{(\\w+)(:-)?\\}$`).exec(text)?.[1];

/** Splits a mapping into the members that `pick` takes, with what it gives for them, and the rest. */
function split(values: Strings = {}, pick: (value: string, key: string) => string | undefined): [Strings, Strings] {
  const picked = Object.entries(values).map(([key, value]) => [key, pick(value, key), value] as const);
  return [
    Object.fromEntries(picked.flatMap(([key, taken]) => (taken === undefined ? [] : [[key, taken]]))),
    Object.fromEntries(picked.flatMap(([key, taken, value]) => (taken === undefined ? [[key, value]] : []))),
  ];
}

/** Codex fills in no variables. It has keys of its own for those that it passes on. */
const codex: Dialect = {
  format: TOML,
  paths: ['.codex/config.toml'],
  signs: ['.codex'],
  list: 'mcp_servers',
  keys: [
    'command',
    'args',
    'env',
    'env_vars',
    'cwd',
    'url',
    'bearer_token_env_var',
    'http_headers',
    'env_http_headers',
    'scopes',
    'oauth',
    'oauth_resource',
  ],
  timeout: { key: 'tool_timeout_sec', perSecond: 1 },
  // A colleague has no stored secret, and may set it instead.
  forwarded: (fromEnvironment, stored) => [...fromEnvironment, ...stored],
  read({
    command,
    args,
    env,
    env_vars,
    cwd,
    url,
    bearer_token_env_var: bearer,
    http_headers,
    env_http_headers,
    scopes,
    oauth,
  }) {
    const passed = listOr(env_vars).map((each) => String(isObject(each) ? each.name : each));
    return {
      ...{ command, args, cwd, url },
      oauth: scopes || oauth ? { scopes: scopes ?? [], ...objectOr(oauth) } : undefined,
      env: { ...Object.fromEntries(passed.map((name) => [name, `\${${name}:-}`])), ...objectOr(env) },
      headers: {
        ...objectOr(http_headers),
        ...objectOr(mapStrings(env_http_headers, (name) => `\${${name}:-}`)),
        ...(typeof bearer === 'string' && { Authorization: `Bearer \${${bearer}}` }),
      },
    };
  },
  obstacle({ command, args, env, url, http_headers }) {
    const [literal] = JSON.stringify([command, args, env, url, http_headers]).match(REFERENCE) ?? [];
    return literal && `it has the text ${literal}, which the configuration would take for a variable`;
  },
  write({ env, headers, transport, ...rest }) {
    const [passed, set] = split(env, (value, key) => (variableIn(value) === key ? key : undefined));
    const bearer = variableIn(headers?.Authorization ?? '', 'Bearer ');
    const others = Object.entries(headers ?? {}).filter(([key]) => !bearer || key !== 'Authorization');
    const [named, stated] = split(Object.fromEntries(others), (value) => variableIn(value));
    return {
      ...rest,
      env: unlessEmpty(set),
      env_vars: unlessEmpty(Object.keys(passed)),
      bearer_token_env_var: bearer,
      http_headers: unlessEmpty(stated),
      env_http_headers: unlessEmpty(named),
    };
  },
  elsewhere(where) {
    const file = join(codexFolder(where), 'config.toml');
    return [[file, read(file).mcp_servers]];
  },
};

const gemini: Dialect = {
  format: JSONC,
  paths: ['.gemini/settings.json'],
  signs: ['.gemini', 'GEMINI.md'],
  list: 'mcpServers',
  keys: ['type', 'command', 'args', 'env', 'cwd', 'url', 'httpUrl', 'headers', 'oauth', 'authProviderType'],
  timeout: { key: 'timeout', perSecond: 1000 },
  // It gives a variable that is not set as empty, which would hide that a secret is missing.
  forwarded: (fromEnvironment) => fromEnvironment,
  read: ({ httpUrl, ...entry }) => ({
    ...reworded({ ...entry, url: httpUrl ?? entry.url }, (text) => text.replace(/\$([A-Za-z_]\w*)/g, `\${$1}`)),
    auth: entry.authProviderType,
  }),
  write: ({ url, transport, ...rest }, was) => ({
    type: url === undefined ? was.type && 'stdio' : undefined,
    ...rest,
    [transport ? 'url' : 'httpUrl']: url,
  }),
  disabled(where) {
    const files = [join(geminiFolder(where), 'settings.json'), join(where.root, '.gemini/settings.json')];
    return files.flatMap((file) => listOr(objectOr(read(file).mcp).excluded));
  },
  elsewhere(where) {
    const file = join(geminiFolder(where), 'settings.json');
    return [[file, read(file).mcpServers]];
  },
};

const OPENCODE_FILES = ['opencode.json', 'opencode.jsonc'];

const opencode: Dialect = {
  format: JSONC,
  paths: [...OPENCODE_FILES, ...OPENCODE_FILES.map((name) => `.opencode/${name}`)],
  signs: ['.opencode'],
  list: 'mcp',
  keys: ['type', 'command', 'environment', 'cwd', 'url', 'headers', 'oauth'],
  timeout: { key: 'timeout', perSecond: 1000 },
  read({ command, environment, cwd, url, headers, oauth }) {
    const [program, ...args] = listOr(command);
    const entry = { command: program, args, env: environment, cwd, url, headers, oauth };
    return reworded(entry, (text) => text.replace(/\{env:(\w+)\}/g, `\${$1:-}`));
  },
  obstacle: (entry) =>
    JSON.stringify(entry).includes('{file:') ? 'it takes a value from a {file:…}. Give it as {env:…}' : undefined,
  write({ command, args = [], env, transport, ...rest }) {
    const way = command === undefined ? { type: 'remote' } : { type: 'local', command: [command, ...args] };
    return reworded({ ...way, environment: env, ...rest }, (text) => text.replace(REFERENCE, '{env:$1}'));
  },
  elsewhere: (where) =>
    OPENCODE_FILES.map((name) => join(opencodeFolder(where, 'XDG_CONFIG_HOME'), name)).map((file) => [
      file,
      read(file).mcp,
    ]),
};

export const DIALECTS: Readonly<Record<ClientName, Dialect>> = { claude, codex, gemini, opencode };
