/** Gemini CLI's tools and events. It gives a call no id, and does not say which calls are a sub-agent's. */
import { existsSync } from 'node:fs';
import { isAbsolute, join, resolve } from 'node:path';
import { isFolder } from '../../../resolve/paths.ts';
import { entriesOf } from '../../../resolve/shell/patterns.ts';
import { isObject, type JsonObject, objectOr, stringOf, valueAt } from '../../../util/json.ts';
import type { Client } from '../client.ts';
import * as calls from './calls.ts';
import { malformed, type Tools, type Use } from './calls.ts';
import { blockedWith, type Dialect, plainDecision, readEvent } from './event.ts';
import { geminiFolder, geminiNeeds } from './gemini-needs.ts';
import { callOn, entriesFor, resourceCall } from './servers.ts';
import { settingsIn } from './settings.ts';

const MAX_FOLDERS = 2000;

/** Gemini CLI decodes a path in some tools and not in others, and takes `@name` for `name` unless that exists. */
function pathOf({ cwd }: Use, given = '.'): string {
  if (/%[\da-f]{2}|^file:\/\/|\0/i.test(given)) throw malformed(`give ${given} as a plain path, without escapes`);
  const isMention =
    /^@./.test(given) && !existsSync(resolve(cwd, /^@[\\/]/.test(given) ? given : given.replace(/[\\/].*/s, '')));
  return calls.pathIn(cwd, isMention ? given.replace(/^@[\\/]*/, '') : given);
}

const fileOf = (use: Use) => pathOf(use, use.input.word('file_path'));
const folderOf = (use: Use) => pathOf(use, use.input.optional('dir_path') ?? use.input.optional('path'));

/** When `replace` does not find a relative path, it edits a file further down whose path ends that way. */
function filesEndingIn(ending: string, cwd: string): string[] {
  const [folders, found] = [[cwd], [] as string[]];
  for (const folder of folders) {
    if (folders.length > MAX_FOLDERS) throw malformed(`${ending} does not exist. Give the file's full path`);
    for (const entry of entriesOf(folder, { names: Infinity })) {
      const path = join(folder, entry.name);
      if (!entry.isDirectory() && path.endsWith(ending)) found.push(path);
      if (entry.isDirectory() && entry.name !== '.git' && entry.name !== 'node_modules') folders.push(path);
    }
  }
  return found;
}

function replace(use: Use) {
  const { input, cwd } = use;
  const [path, given] = [fileOf(use), input.word('file_path')];
  const all = input.flag('allow_multiple') || Number(stringOf(input.all.expected_replacements)) > 1;
  const edits = [{ old: input.text('old_string'), new: input.text('new_string'), all }];
  const isSought = input.text('old_string') !== '' && !isAbsolute(given) && !existsSync(path);
  const found = isSought ? filesEndingIn(given.replace(/^@[\\/]*/, '').replaceAll('\\', '/'), cwd) : [];
  return calls.edit(...(found.length > 0 ? found : [path]).map((each) => ({ path: each, edits })));
}

function grep(use: Use) {
  const { input, cwd } = use;
  const include = input.optional('include_pattern') ?? input.optional('include');
  const flags = input.flag('no_ignore') ? ['--no-ignore'] : [];
  return calls.search(calls.ripgrep(input.text('pattern'), folderOf(use), flags, include ? [include] : []), cwd);
}

/** It matches hidden files too. Only the last name of a pattern narrows the search, so no file is missed. */
function readMany(use: Use) {
  const { input, cwd } = use;
  const isIgnoring = valueAt(input.all, ['file_filtering_options', 'respect_git_ignore']) !== false;
  const flags = ['--hidden', ...(isIgnoring ? [] : ['--no-ignore'])];
  const given = ['paths', 'include'].filter((key) => input.all[key] != null);
  const commands = (given.length > 0 ? given : ['include'])
    .flatMap((key) => input.words(key))
    .map((pattern) => {
      const path = pathOf(use, pattern);
      if (isFolder(path)) return calls.ripgrep('', path, flags, []);
      if (existsSync(path) || !calls.isGlob(pattern)) return calls.lineOf(['cat', '--', path]);
      const { folder, rest } = calls.splitGlob(pattern, cwd);
      const last = rest.at(-1) ?? '';
      const narrows = /^[\w.*?-]*(\{[\w.*,-]*\}[\w.*?-]*)*$/.test(last) && /[^*]/.test(last);
      return calls.ripgrep('', folder, narrows ? [...flags, '--iglob', last] : flags, []);
    });
  return calls.search(commands.join('; '), cwd);
}

/** The addresses stand among the words of a prompt. */
function webFetch({ input }: Use) {
  const words = [input.optional('url'), ...(input.optional('prompt')?.split(/\s+/) ?? [])];
  const [url, ...more] = new Set(words.filter((word) => word?.includes('://')));
  if (url === undefined || more.length > 0) throw malformed('give web_fetch exactly one URL in each call');
  return calls.fetchPage(url);
}

const serversOf = ({ where }: Use): JsonObject => ({
  ...objectOr(settingsIn(join(geminiFolder(where), 'settings.json')).mcpServers),
  ...objectOr(settingsIn(join(where.root, '.gemini/settings.json')).mcpServers),
});

function unlisted(use: Use) {
  // This is the entry by which Gemini CLI really started the server.
  const { mcp_context: entry } = use.event.all;
  if (isObject(entry)) return callOn([entry], use);
  const prefixOf = (server: string) => `mcp_${server.replace(/^mcp_/, '').replace(/[^\w.:-]/g, '_')}_`;
  return use.name.startsWith('mcp_') ? callOn(entriesFor(use.name, serversOf(use), prefixOf), use) : calls.other(use);
}

const INTERNAL = [
  ...['write_todos', 'update_topic', 'ask_user', 'enter_plan_mode', 'exit_plan_mode', 'complete_task'],
  ...['activate_skill', 'get_internal_docs', 'list_background_processes', 'read_background_output'],
  ...['create_task', 'update_task', 'get_task', 'list_tasks', 'add_dependency', 'visualize'].map(
    (name) => `tracker_${name}`,
  ),
];

const tools: Tools = {
  ...calls.each(INTERNAL, calls.internal),
  run_shell_command: (use) => calls.shell(use.input.text('command'), folderOf(use)),
  read_file: (use) => calls.read(fileOf(use)),
  read_many_files: readMany,
  list_directory: (use) => calls.list(folderOf(use)),
  glob: (use) => calls.list(calls.splitGlob(use.input.word('pattern'), folderOf(use)).folder),
  ...calls.each(['grep_search', 'search_file_content'], grep),
  write_file: (use) => calls.edit({ path: fileOf(use), content: use.input.text('content') }),
  replace,
  web_fetch: webFetch,
  google_web_search: calls.webSearch,
  invoke_agent: ({ input }) => calls.delegate(input.word('agent_name')),
  list_mcp_resources: (use) => resourceCall(use.input.optional('serverName'), serversOf(use), use),
  read_mcp_resource(use) {
    const [servers, [name = '']] = [serversOf(use), use.input.word('uri').split(':')];
    return resourceCall(Object.hasOwn(servers, name) ? name : undefined, servers, use);
  },
};

const dialect: Dialect = { before: 'BeforeTool', after: 'AfterTool', tools, unlisted, unstable: ['context'] };

export const gemini: Client = {
  name: 'gemini',
  title: 'Gemini CLI',
  notes: (where) => [join(geminiFolder(where), 'tmp')],
  read: (event, where) => readEvent(event, where, dialect),
  write: plainDecision,
  replace: (result) => blockedWith(objectOr(result).llmContent ?? result),
  needs: geminiNeeds,
};
