/** Codex's tools and events. The `cwd` of its event is the folder in which the command runs. */
import { join } from 'node:path';
import { isWithin } from '../../../resolve/paths.ts';
import { isList, type JsonObject } from '../../../util/json.ts';
import { foldersUpFrom } from '../../../util/project.ts';
import type { Client } from '../client.ts';
import type { Tools, Use } from './calls.ts';
import * as calls from './calls.ts';
import { codexFolder, codexNeeds } from './codex-needs.ts';
import { blockedWith, type Dialect, permissionDecision, readEvent } from './event.ts';
import { patched, patchedByShell } from './patch.ts';
import { callOn, entriesFor, resourceCall } from './servers.ts';
import { merged, settingsIn } from './settings.ts';

function shell({ input, cwd }: Use) {
  const key = input.all.cmd == null ? 'command' : 'cmd';
  const folder = calls.pathIn(cwd, input.optional('workdir'));
  const words = isList(input.all[key]) ? input.words(key) : undefined;
  if (words?.length === 2 && words[0] === 'apply_patch') return patched(words[1] as string, folder);
  const command = words ? calls.lineOf(words) : input.text(key);
  return patchedByShell(command, folder) ?? calls.shell(command, folder);
}

/** What is typed to a running program is taken for commands. Nothing typed only reads its output. */
function writeStdin(use: Use) {
  const typed = use.input.optional('chars') ?? '';
  return ['', '\x03', '\x04'].includes(typed.trim()) ? calls.internal(use) : calls.shell(typed, use.cwd);
}

/** Each folder from the project's down to the current one may have settings, and the nearest win. */
function serversOf({ where, cwd }: Use): JsonObject {
  const below = [...foldersUpFrom(cwd)].filter((folder) => isWithin(where.root, folder)).reverse();
  const folders = [codexFolder(where), ...[where.root, ...below].map((folder) => join(folder, '.codex'))];
  return merged(...[...new Set(folders)].map((folder) => settingsIn(join(folder, 'config.toml')).mcp_servers));
}

const AGENT_TOOLS = [
  ...['wait_agent', 'send_input', 'send_message', 'followup_task', 'list_agents', 'list_agent_models'],
  ...['resume_agent', 'interrupt_agent', 'close_agent'],
];

/** The hook gets a tool of a namespace with the two names run together. Which tools have one depends on the model. */
const within = (spaces: readonly string[], names: readonly string[]) =>
  ['', ...spaces].flatMap((space) => names.map((name) => space + name));

const OF_AGENTS = ['multi_agent_v1', 'collaboration'];

const INTERNAL = [
  ...['update_plan', 'tool_search', 'get_context_remaining', 'new_context', 'wait', 'skillslist', 'skillsread'],
  ...within(['message_user'], ['request_user_input', 'request_user_input_async', 'send_message_to_user_async']),
  ...within(['goals'], ['create_goal', 'get_goal', 'update_goal']),
  ...within(['clock'], ['sleep', 'curr_time']),
  ...within(OF_AGENTS, AGENT_TOOLS),
];

const tools: Tools = {
  ...calls.each(INTERNAL, calls.internal),
  ...calls.each(['Bash', 'exec_command', 'shell', 'shell_command', 'local_shell'], shell),
  write_stdin: writeStdin,
  apply_patch: ({ input, cwd }) => patched(input.text(input.all.command == null ? 'input' : 'command'), cwd),
  view_image: ({ input, cwd }) => calls.read(calls.pathIn(cwd, input.word('path'))),
  ...calls.each(['web_search', 'webrun'], calls.webSearch),
  ...calls.each(within(OF_AGENTS, ['spawn_agent']), ({ input }) =>
    calls.delegate(input.optional('agent_type') ?? 'default'),
  ),
  ...calls.each(['list_mcp_resources', 'list_mcp_resource_templates'], (use) =>
    resourceCall(use.input.optional('server'), serversOf(use), use),
  ),
  read_mcp_resource: (use) => resourceCall(use.input.word('server'), serversOf(use), use),
};

const prefixOf = (server: string) => `mcp__${server.replace(/\W/g, '_')}__`;

const dialect: Dialect = {
  before: 'PreToolUse',
  after: 'PostToolUse',
  tools,
  unlisted: (use) =>
    use.name.startsWith('mcp__') ? callOn(entriesFor(use.name, serversOf(use), prefixOf), use) : calls.other(use),
};

export const codex: Client = {
  name: 'codex',
  title: 'Codex',
  notes: (where) => [join(codexFolder(where), 'memories')],
  read: (event, where) => readEvent(event, where, dialect),
  // Codex runs a call whose hook answers `ask`.
  write: (answer) => (answer.kind === 'pass' ? '' : permissionDecision('deny', answer.message)),
  replace: blockedWith,
  needs: codexNeeds,
};
