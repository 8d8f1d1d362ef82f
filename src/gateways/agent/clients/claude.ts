import { type JsonObject, objectOr } from '../../../util/json.ts';
import type { BuiltInCall, Client } from '../client.ts';

function callOf(name: string, input: JsonObject, cwd: string): BuiltInCall {
  const { command = '', file_path: path = '', content = '' } = input;
  if (name === 'Bash') return { tool: 'shell', args: { command, cwd } };
  if (name === 'Read') return { tool: 'read', args: { path } };
  if (name === 'Write') return { tool: 'edit', args: { files: [{ path, content }] } };
  return { tool: 'other', args: { name, input } };
}

export const claude: Client = {
  name: 'claude',
  title: 'Claude Code',
  notes: ['.claude/plans'],
  read({ session_id, hook_event_name, tool_use_id, tool_name, tool_input, cwd, agent_id, agent_type }) {
    const subagent = agent_id ? { id: String(agent_id), type: String(agent_type) } : undefined;
    const [run, id] = [String(session_id), String(tool_use_id)];
    if (hook_event_name === 'PostToolUse') return { run, kind: 'after', id, hasFailed: false };
    if (hook_event_name !== 'PreToolUse') return { run, kind: hook_event_name === 'SessionEnd' ? 'end' : 'other' };
    return {
      run,
      subagent,
      kind: 'before',
      id,
      call: callOf(String(tool_name), objectOr(tool_input), String(cwd)),
      canPrompt: true,
    };
  },
  write: (answer) =>
    answer.kind === 'pass'
      ? ''
      : JSON.stringify({
          hookSpecificOutput: {
            hookEventName: 'PreToolUse',
            permissionDecision: answer.kind,
            permissionDecisionReason: answer.message,
          },
        }),
  needs: (args) => ({
    hosts: [],
    keys: [],
    env: {},
    shown: [],
    files: [],
    logins: [],
    kept: [],
    args,
    isHeadless: false,
  }),
};
