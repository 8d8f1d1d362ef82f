/** opencode has no hooks that are commands, so a plugin calls ours. */
import { TIMEOUT_S, WAIT } from './hook-entries.ts';

export const PLUGIN_HEADING = '// Written by `procura wrap opencode`.';

export const PLUGIN = `${PLUGIN_HEADING} It puts each tool call to Procura, and stops it unless Procura lets it pass.
import { execFile } from 'node:child_process';

const hook = (event) =>
  new Promise((resolve, reject) => {
    const options = { cwd: event.cwd, timeout: ${TIMEOUT_S}_000 };
    const child = execFile('procura', ['hook', 'opencode', '--wait', '${WAIT}'], options, (error, stdout, stderr) =>
      error ? reject(new Error(stderr || \`Procura could not be asked: \${error.message}\`)) : resolve(stdout),
    );
    child.stdin.on('error', () => {}).end(JSON.stringify(event));
  });

export const Procura = async ({ client, directory }) => {
  // The user's and the project's copy of this file may both be loaded.
  const loaded = (globalThis[Symbol.for('procura')] ??= new WeakSet());
  if (loaded.has(client)) return {};
  loaded.add(client);

  const callers = new Map();
  const open = new Set();

  // A sub-agent has a session of its own, whose parent leads to the person's.
  async function callerOf(id) {
    if (!callers.has(id)) {
      const { data } = await client.session.get({ path: { id }, throwOnError: true });
      const parent = data.parentID && (await callerOf(data.parentID));
      callers.set(id, parent ? { ...parent, agent_id: id, agent_type: data.agent } : { session_id: id });
    }
    return callers.get(id);
  }

  const send = async (hook_event_name, session, more) =>
    hook({ hook_event_name, cwd: directory, ...(await callerOf(session)), ...more });

  // An answer is the tool's output with its secrets masked.
  async function report(name, { sessionID, callID }, result) {
    if (!open.delete(callID)) return;
    const answer = await send(name, sessionID, { tool_use_id: callID, tool_response: result?.output }).catch(() => '');
    if (result && answer.trim()) result.output = JSON.parse(answer).reason;
  }

  return {
    async 'tool.execute.before'({ tool, sessionID, callID }, { args }) {
      const answer = await send('PreToolUse', sessionID, { tool_name: tool, tool_input: args, tool_use_id: callID });
      if (answer.trim()) throw new Error(JSON.parse(answer).reason);
      open.add(callID);
    },
    'tool.execute.after': (call, result) => report('PostToolUse', call, result),
    async event({ event }) {
      const part = event.properties?.part;
      if (part?.state?.status === 'error') await report('PostToolUseFailure', part);
    },
    async dispose() {
      loaded.delete(client);
      const sessions = [...callers].filter(([, caller]) => !caller.agent_id);
      await Promise.allSettled(sessions.map(([id]) => send('SessionEnd', id)));
    },
  };
};
`;
