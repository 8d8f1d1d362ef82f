/** How each client writes down an MCP server. */
import { join } from 'node:path';
import { REFERENCE, type Way } from '../../../deployment/variables.ts';
import type { ClientName, Surroundings } from '../../../gateways/agent/client.ts';
import { isList, isObject, type Json, type JsonObject, listOr, objectOr } from '../../../util/json.ts';
import type { Strings } from '../launch.ts';
import { type Changes, type Format, JSONC } from './format.ts';
import { TOML } from './toml.ts';

/** Reads one of the client's files. One that is missing or broken says nothing. */
export type Reader = (file: string) => JsonObject;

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
  write(server: Way, was: JsonObject): Changes;
  /** The names of the project's servers that are turned off elsewhere than in their entries. */
  disabled?(where: Surroundings, read: Reader): Json[];
  /** The lists of servers that are the user's own, by their files. */
  elsewhere(where: Surroundings, read: Reader): [file: string, list: Json | undefined][];
  /** It starts a server without the user's variables, except for those that the entry names. */
  readonly stripsEnvironment?: boolean;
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

const claudeState = ({ home, env }: Surroundings): string => join(env.CLAUDE_CONFIG_DIR || home, '.claude.json');

const claudeProject = (where: Surroundings, read: Reader): JsonObject =>
  objectOr(objectOr(read(claudeState(where)).projects)[where.root]);

const claude: Dialect = {
  format: JSONC,
  paths: ['.mcp.json'],
  signs: ['.claude', 'CLAUDE.md'],
  list: 'mcpServers',
  keys: ['type', 'command', 'args', 'env', 'cwd', 'url', 'headers'],
  timeout: { key: 'timeout', perSecond: 1000 },
  read: (entry) => entry,
  write: (server, was) => ({ type: server.url === undefined ? was.type && 'stdio' : 'http', ...server }),
  disabled(where, read) {
    const own = where.env.CLAUDE_CONFIG_DIR || join(where.home, '.claude');
    const files = [
      join(own, 'settings.json'),
      ...['', '.local'].map((kind) => join(where.root, `.claude/settings${kind}.json`)),
    ];
    return [claudeProject(where, read), ...files.map(read)].flatMap(
      ({ disabledMcpServers, disabledMcpjsonServers }) => [
        ...listOr(disabledMcpServers),
        ...listOr(disabledMcpjsonServers),
      ],
    );
  },
  elsewhere: (where, read) => [
    [claudeState(where), read(claudeState(where)).mcpServers],
    [claudeState(where), claudeProject(where, read).mcpServers],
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
  ],
  timeout: { key: 'tool_timeout_sec', perSecond: 1 },
  stripsEnvironment: true,
  read({ command, args, env, env_vars, cwd, url, bearer_token_env_var: bearer, http_headers, env_http_headers }) {
    const passed = listOr(env_vars).map((each) => String(isObject(each) ? each.name : each));
    return {
      ...{ command, args, cwd, url },
      env: { ...Object.fromEntries(passed.map((name) => [name, `\${${name}:-}`])), ...objectOr(env) },
      headers: {
        ...objectOr(http_headers),
        ...objectOr(mapStrings(env_http_headers, (name) => `\${${name}:-}`)),
        ...(typeof bearer === 'string' && { Authorization: `Bearer \${${bearer}}` }),
      },
    };
  },
  obstacle({ command, args, env, url, http_headers, scopes, oauth_resource }) {
    if (scopes || oauth_resource) return 'the client logs in to it, which the gateway cannot do';
    const [literal] = JSON.stringify([command, args, env, url, http_headers]).match(REFERENCE) ?? [];
    return literal && `it has the text ${literal}, which the configuration would take for a variable`;
  },
  write({ env, headers, ...rest }) {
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
  elsewhere({ home, env }, read) {
    const file = join(env.CODEX_HOME || join(home, '.codex'), 'config.toml');
    return [[file, read(file).mcp_servers]];
  },
};

const geminiFolder = ({ home, env }: Surroundings): string => join(env.GEMINI_CLI_HOME || home, '.gemini');

const gemini: Dialect = {
  format: JSONC,
  paths: ['.gemini/settings.json'],
  signs: ['.gemini', 'GEMINI.md'],
  list: 'mcpServers',
  keys: ['type', 'command', 'args', 'env', 'cwd', 'url', 'httpUrl', 'headers'],
  timeout: { key: 'timeout', perSecond: 1000 },
  stripsEnvironment: true,
  read: ({ httpUrl, ...entry }) => ({
    ...reworded({ ...entry, url: httpUrl ?? entry.url }, (text) => text.replace(/\$([A-Za-z_]\w*)/g, `\${$1}`)),
    auth: entry.authProviderType,
  }),
  write: ({ url, ...rest }, was) => ({
    type: url === undefined ? was.type && 'stdio' : undefined,
    ...rest,
    httpUrl: url,
  }),
  disabled(where, read) {
    const files = [join(geminiFolder(where), 'settings.json'), join(where.root, '.gemini/settings.json')];
    return files.flatMap((file) => listOr(objectOr(read(file).mcp).excluded));
  },
  elsewhere(where, read) {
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
  write({ command, args = [], env, ...rest }) {
    const way = command === undefined ? { type: 'remote' } : { type: 'local', command: [command, ...args] };
    return reworded({ ...way, environment: env, ...rest }, (text) => text.replace(REFERENCE, '{env:$1}'));
  },
  elsewhere: ({ home, env }, read) =>
    OPENCODE_FILES.map((name) => join(env.XDG_CONFIG_HOME || join(home, '.config'), 'opencode', name)).map((file) => [
      file,
      read(file).mcp,
    ]),
};

export const DIALECTS: Readonly<Record<ClientName, Dialect>> = { claude, codex, gemini, opencode };
