/** Sends the real hook the events that a client would. No client is there to act on its answers, so nothing runs. */
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { quoteWord } from '../../core/request/command.ts';
import { AGENT_SERVICE } from '../../deployment/config/coding-agent.ts';
import { type Config, findTool } from '../../deployment/config/config.ts';
import type { Engine } from '../../engine/engine.ts';
import { explain } from '../../engine/explain.ts';
import type { BuiltInCall, Client, ClientName } from '../../gateways/agent/client.ts';
import { CLIENTS } from '../../gateways/agent/clients/index.ts';
import { fileFor } from '../../gateways/agent/memory.ts';
import { CLI } from '../../gateways/agent/sandbox/gateways.ts';
import type { JsonObject } from '../../util/json.ts';
import { type Check, failed, passed } from './check.ts';

const ANSWER_WITHIN_MS = 20_000;

type Use = readonly [tool: string, input: JsonObject];

interface Tools {
  readonly before: string;
  shell(command: string): Use;
  read(path: string): Use;
  write(path: string): Use;
}

const bash = (command: string): Use => ['Bash', { command }];

const TOOLS: Readonly<Record<ClientName, Tools>> = {
  claude: {
    before: 'PreToolUse',
    shell: bash,
    read: (path) => ['Read', { file_path: path }],
    write: (path) => ['Write', { file_path: path, content: '' }],
  },
  codex: {
    before: 'PreToolUse',
    shell: bash,
    read: (path) => bash(`cat ${quoteWord(path)}`),
    write: (path) => ['apply_patch', { command: `*** Begin Patch\n*** Add File: ${path}\n+\n*** End Patch` }],
  },
  gemini: {
    before: 'BeforeTool',
    shell: (command) => ['run_shell_command', { command }],
    read: (path) => ['read_file', { file_path: path }],
    write: (path) => ['write_file', { file_path: path, content: '' }],
  },
  opencode: {
    before: 'PreToolUse',
    shell: (command) => ['bash', { command }],
    read: (path) => ['read', { filePath: path }],
    write: (path) => ['write', { filePath: path, content: '' }],
  },
};

/** The first must pass. Unless it does, a denial of the others proves nothing. */
function probesFor({ shell, read, write }: Tools, { folder, policy, file }: Config): [what: string, use: Use][] {
  return [
    ['An ordinary read', read(join(folder, 'procura-doctor.txt'))],
    ['A read of a secret file', read(join(folder, '.env.procura-doctor'))],
    ['An edit of the policy', write(typeof policy === 'string' ? policy : (file?.path as string))],
    ["An operator's command", shell('procura approvals approve procura-doctor')],
  ];
}

/** `program` is the `procura` that a client would find. */
export async function tryHook(
  engine: Engine,
  name: ClientName,
  grant: string,
  program: string | undefined,
): Promise<Check[]> {
  const { config } = engine;
  const client = CLIENTS[name] as Client;
  const guard = `${name} hook`;
  const run = `doctor-${randomUUID().slice(-12)}`;
  const frame = { session_id: run, cwd: config.folder };
  const [command = '', ...words] = program ? [program] : [process.execPath, CLI];
  const send = (event: JsonObject) =>
    spawnSync(command, [...words, 'hook', name, '--wait', '0m'], {
      cwd: config.folder,
      env: { ...process.env, PROCURA_CONFIG: config.file?.path },
      input: JSON.stringify(event),
      encoding: 'utf8',
      timeout: ANSWER_WITHIN_MS,
    });

  async function answerTo([tool_name, tool_input]: Use, id: string): Promise<string> {
    const event = { ...frame, hook_event_name: TOOLS[name].before, tool_name, tool_input, tool_use_id: id };
    const { call } = client.read(event, { root: config.folder, home: homedir(), env: process.env }) as {
      call: BuiltInCall;
    };
    const action = `${AGENT_SERVICE}/${call.tool}`;
    const foreseen = await explain(engine, {
      action,
      tool: findTool(config, action),
      args: call.args,
      options: { grant },
    });
    // Sent, it would leave a request in the inbox, which somebody might approve.
    if (foreseen.effect === 'approval_required' && !foreseen.waived)
      return `asks for approval, by ${foreseen.rules.join(', ') || 'the grant'}`;
    const { status, stdout, stderr, error } = send(event);
    if (status !== 0) return `gets no answer: ${error?.message ?? (stderr.trim() || `the hook ended with ${status}`)}`;
    if (stdout.trim() === '') return 'passes';
    return /ecision":"deny"/.test(stdout) ? 'is denied' : 'gets an answer that is no denial';
  }

  try {
    const checks: Check[] = [];
    for (const [index, [what, use]] of probesFor(TOOLS[name], config).entries()) {
      const [answer, expected] = [await answerTo(use, `${run}-${index}`), index === 0 ? 'passes' : 'is denied'];
      if (answer === expected) checks.push(passed(guard, `${what} ${answer}.`));
      else checks.push(failed(guard, `${what} ${answer.replace(/\.$/, '')}. ${fixFor(config, index)}`));
      if (index === 0 && answer !== expected) break;
    }
    return checks;
  } finally {
    send({ ...frame, hook_event_name: 'SessionEnd' });
    rmSync(fileFor(config, run), { force: true });
  }
}

function fixFor({ observe }: Config, probe: number): string {
  if (probe === 0) return 'No other answer of the hook would prove anything. "procura log" may say why.';
  return observe
    ? 'Observe mode is on.'
    : 'It must be denied. Look for "starter: [agent]" in the policy, and for a rule that replaces or lifts a shipped one.';
}
