/** Claude Code's tools and events. */
import { join } from 'node:path';
import { type JsonObject, objectOr, stringify, stringOf, valueAt } from '../../../util/json.ts';
import { mainCheckoutOf } from '../../../util/project.ts';
import type { Client, Surroundings } from '../client.ts';
import * as calls from './calls.ts';
import { Fields, type Tools, type Use } from './calls.ts';
import { claudeFolder, claudeNeeds, claudeStateFile } from './claude-needs.ts';
import { type Dialect, permissionDecision, readEvent } from './event.ts';
import { callOn, entriesFor, resourceCall } from './servers.ts';
import { settingsIn } from './settings.ts';

const pathAt = (use: Use, key: string) => calls.pathOrHome(use, use.input.word(key).trim());
const folderOf = (use: Use) => calls.pathOrHome(use, use.input.optional('path')?.trim());

const replacement = (input: Fields) => ({
  old: input.text('old_string'),
  new: input.text('new_string'),
  all: input.flag('replace_all'),
});

function grep(use: Use) {
  const { input, cwd } = use;
  const type = input.optional('type');
  const globs = (input.optional('glob') ?? '')
    .split(/\s+/)
    .flatMap((glob) => (glob.includes('{') && glob.includes('}') ? glob : glob.split(',')))
    .filter(Boolean);
  const flags = ['--hidden', ...(type ? ['--type', type] : [])];
  return calls.search(calls.ripgrep(input.text('pattern'), folderOf(use), flags, ['!.git', ...globs]), cwd);
}

/** A local entry comes before the project's, and that before the user's. */
function serversOf({ where }: Use, source?: string): JsonObject {
  const state = settingsIn(claudeStateFile(where));
  const localTo = (folder = where.root) => objectOr(valueAt(state, ['projects', folder, 'mcpServers']));
  const [user, local] = [objectOr(state.mcpServers), { ...localTo(mainCheckoutOf(where.root)), ...localTo() }];
  const project = objectOr(settingsIn(join(where.root, '.mcp.json')).mcpServers);
  // `dynamic` is a file on the command line, as a script gives `.mcp.json`.
  if (source === undefined || source === 'dynamic') return { ...user, ...project, ...local };
  return source === 'project' ? project : source === 'local' ? local : source === 'user' ? user : {};
}

function unlisted(use: Use) {
  if (!use.name.startsWith('mcp__')) return calls.other(use);
  const { name, source } = objectOr(use.event.all.mcp_server);
  const servers = serversOf(use, typeof source === 'string' ? source : undefined);
  const prefixOf = (server: string) => `mcp__${server.replace(/[^\w-]/g, '_')}__`;
  return callOn(typeof name === 'string' ? [servers[name]] : entriesFor(use.name, servers, prefixOf), use);
}

const INTERNAL = [
  ...['TodoWrite', 'TodoRead', 'TaskCreate', 'TaskGet', 'TaskUpdate', 'TaskList', 'EnterPlanMode', 'ExitPlanMode'],
  ...['TaskOutput', 'TaskStop', 'BashOutput', 'KillShell', 'KillBash', 'Sleep', 'ScheduleWakeup', 'CronList'],
  ...['CronDelete', 'AskUserQuestion', 'SendUserMessage', 'PushNotification', 'ReadNotifications', 'ReportFindings'],
  ...['StructuredOutput', 'ProposeGoal', 'ProposeSkills', 'ShowOnboardingRolePicker', 'OfferChromeSetup', 'Skill'],
  ...['SlashCommand', 'ToolSearch', 'RefreshMcpTools', 'WaitForMcpServers', 'ListAgents', 'SendMessage'],
  ...['TeamCreate', 'TeamDelete', 'SubagentHandback', 'EnterWorktree'],
];

const tools: Tools = {
  ...calls.each(INTERNAL, calls.internal),
  Bash: ({ input, cwd }) => calls.shell(input.text('command'), cwd),
  Monitor: ({ input, cwd }) =>
    input.all.command == null
      ? calls.fetchPage(new Fields(input.all.ws, 'ws').word('url').replace(/^ws/i, 'http'))
      : calls.shell(input.text('command'), cwd),
  Read: (use) => calls.read(pathAt(use, 'file_path')),
  NotebookRead: (use) => calls.read(pathAt(use, 'notebook_path')),
  LSP: (use) => calls.read(pathAt(use, 'filePath')),
  LS: (use) => calls.list(folderOf(use)),
  Glob: (use) => calls.list(calls.splitGlob(use.input.word('pattern'), folderOf(use)).folder),
  Grep: grep,
  Write: (use) => calls.edit({ path: pathAt(use, 'file_path'), content: use.input.text('content') }),
  Edit: (use) => calls.edit({ path: pathAt(use, 'file_path'), edits: [replacement(use.input)] }),
  MultiEdit: (use) =>
    calls.edit({
      path: pathAt(use, 'file_path'),
      edits: use.input.list('edits').map((each) => replacement(new Fields(each, 'an edit'))),
    }),
  NotebookEdit: (use) => calls.edit({ path: pathAt(use, 'notebook_path') }),
  WebFetch: ({ input }) => calls.fetchPage(input.word('url')),
  WebSearch: calls.webSearch,
  // A remote agent works on another machine, where no hook is called.
  ...calls.each(['Agent', 'Task'], (use) =>
    use.input.all.isolation === 'remote'
      ? calls.other(use)
      : calls.delegate(use.input.optional('subagent_type') ?? 'general-purpose'),
  ),
  Workflow: () => calls.delegate('workflow'),
  // A durable task outlasts the session, and discarded changes are lost.
  CronCreate: (use) => (use.input.flag('durable') ? calls.other(use) : calls.internal(use)),
  ExitWorktree: (use) => (use.input.flag('discard_changes') ? calls.other(use) : calls.internal(use)),
  ListMcpResourcesTool: (use) => resourceCall(use.input.optional('server'), serversOf(use), use),
  ...calls.each(['ReadMcpResourceTool', 'ReadMcpResourceDirTool'], (use) =>
    resourceCall(use.input.word('server'), serversOf(use), use),
  ),
};

/** In each of these a hook's `ask` reaches a person, or is refused. A mode that is not known is not relied on. */
const PROMPTING_MODES = ['default', 'manual', 'acceptEdits', 'plan', 'auto', 'dontAsk', 'bypassPermissions'];

const dialect: Dialect = {
  before: 'PreToolUse',
  after: 'PostToolUse',
  tools,
  unlisted,
  canPrompt: ({ permission_mode: mode = 'default' }) => PROMPTING_MODES.includes(stringOf(mode)),
};

/** A project's memories and long results lie under the name of its folder, and a worktree shares the memories. */
function notes(where: Surroundings): string[] {
  const projects = [where.root, mainCheckoutOf(where.root) ?? where.root].map((root) =>
    root.replace(/[^a-z\d]/gi, '-'),
  );
  return ['plans', ...projects.map((name) => `projects/${name}`)].map((path) => join(claudeFolder(where), path));
}

export const claude: Client = {
  name: 'claude',
  title: 'Claude Code',
  notes,
  read: (event, where) => readEvent(event, where, dialect),
  write: (answer) => (answer.kind === 'pass' ? '' : permissionDecision(answer.kind, answer.message)),
  replace: (result) => stringify({ hookSpecificOutput: { hookEventName: 'PostToolUse', updatedToolOutput: result } }),
  needs: claudeNeeds,
};
