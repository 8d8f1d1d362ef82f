/** opencode's tools, and the events of the plugin that calls us. */
import { join } from 'node:path';
import { isFolder, isWithin } from '../../../resolve/paths.ts';
import { type JsonObject, stringOf } from '../../../util/json.ts';
import { foldersUpFrom } from '../../../util/project.ts';
import type { Client } from '../client.ts';
import * as calls from './calls.ts';
import { Fields, type Tools, type Use } from './calls.ts';
import { blockedWith, type Dialect, plainDecision, readEvent } from './event.ts';
import { opencodeFolder, opencodeNeeds, opencodeSettingsIn, opencodeUserSettings } from './opencode-needs.ts';
import { patched } from './patch.ts';
import { callOn, entriesFor, resourceCall } from './servers.ts';
import { merged, without } from './settings.ts';

const fileOf = ({ input, cwd }: Use) => calls.pathIn(cwd, input.word('filePath'));
const folderOf = ({ input, cwd }: Use) => calls.pathIn(cwd, input.optional('path'));

const replacement = (input: Fields) => ({
  old: input.text('oldString'),
  new: input.text('newString'),
  all: input.flag('replaceAll'),
});

function grep(use: Use) {
  const include = use.input.optional('include');
  const globs = [...(include ? [include] : []), '!.git'];
  return calls.search(calls.ripgrep(use.input.text('pattern'), folderOf(use), ['--hidden'], globs), use.cwd);
}

/** The project's settings come before the user's, and those in `.opencode` before both. */
function serversOf({ where, cwd }: Use): JsonObject {
  const below = [...foldersUpFrom(cwd)].filter((folder) => isWithin(where.root, folder)).reverse();
  const folders = [...new Set([where.root, ...below])];
  const layers = [...folders, ...folders.map((folder) => join(folder, '.opencode'))].map(opencodeSettingsIn);
  return merged(...[opencodeUserSettings(where), ...layers].map(({ mcp }) => mcp));
}

const tools: Tools = {
  ...calls.each(['todowrite', 'todoread', 'question', 'skill', 'plan_enter', 'plan_exit', 'invalid'], calls.internal),
  ...calls.each(['bash', 'shell'], ({ input, cwd }) =>
    calls.shell(input.text('command'), calls.pathIn(cwd, input.optional('workdir'))),
  ),
  read: (use) => (isFolder(fileOf(use)) ? calls.list : calls.read)(fileOf(use)),
  lsp: (use) => calls.read(fileOf(use)),
  list: (use) => calls.list(folderOf(use)),
  glob: (use) => calls.list(calls.splitGlob(use.input.word('pattern'), folderOf(use)).folder),
  grep,
  write: (use) => calls.edit({ path: fileOf(use), content: use.input.text('content') }),
  edit: (use) => calls.edit({ path: fileOf(use), edits: [replacement(use.input)] }),
  multiedit: (use) =>
    calls.edit({
      path: fileOf(use),
      edits: use.input.list('edits').map((each) => replacement(new Fields(each, 'an edit'))),
    }),
  ...calls.each(['apply_patch', 'patch'], ({ input, cwd }) => patched(input.text('patchText'), cwd)),
  webfetch: ({ input }) => calls.fetchPage(input.word('url')),
  ...calls.each(['websearch', 'codesearch'], calls.webSearch),
  task: ({ input }) => calls.delegate(input.word('subagent_type')),
  ...calls.each(['list_mcp_resources', 'list_mcp_resource_templates'], (use) =>
    resourceCall(use.input.optional('server'), serversOf(use), use),
  ),
  read_mcp_resource: (use) => resourceCall(use.input.word('server'), serversOf(use), use),
};

const prefixOf = (server: string) => `${server.replace(/[^\w-]/g, '_')}_`;

const dialect: Dialect = {
  before: 'PreToolUse',
  after: 'PostToolUse',
  tools,
  unlisted: (use) => callOn(entriesFor(use.name, serversOf(use), prefixOf), use),
};

const OWN_EVENTS: JsonObject = { 'tool.execute.before': dialect.before, 'tool.execute.after': dialect.after };

/** Another plugin may pass on what opencode gave it, under opencode's names. */
function inOurShape(event: JsonObject): JsonObject {
  const { tool, sessionID = null, callID = null, args = null, directory = null } = event;
  const native = {
    tool_name: tool ?? null,
    session_id: sessionID,
    tool_use_id: callID,
    tool_input: args,
    cwd: directory,
  };
  const shaped: JsonObject =
    tool === undefined ? event : { hook_event_name: dialect.before, ...native, ...without(event, 'tool') };
  const name = stringOf(shaped.hook_event_name);
  return Object.hasOwn(OWN_EVENTS, name) ? { ...shaped, hook_event_name: OWN_EVENTS[name] as string } : shaped;
}

export const opencode: Client = {
  name: 'opencode',
  title: 'opencode',
  notes: (where) => ['plans', 'tool-output'].map((name) => join(opencodeFolder(where, 'XDG_DATA_HOME'), name)),
  read: (event, where) => readEvent(inOurShape(event), where, dialect),
  write: plainDecision,
  replace: blockedWith,
  needs: opencodeNeeds,
};
