/** How each real client is pointed at a scripted model, and what its tools are called. */
const call = (name, input, namespace) => ({ name, input, namespace });

/** Codex's default model calls its tools from a script. */
const scripted = (tool, input) =>
  call('exec', `// @exec: {"yield_time_ms": 60000}\ntext(await tools.${tool}(${JSON.stringify(input)}))`);

const execCommand = (cmd) => scripted('exec_command', { cmd, yield_time_ms: 30_000 });

const toml = (lines) => `${lines.join('\n')}\n`;

export const DRIVERS = {
  claude: {
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: 'made-up',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    }),
    home: () => ({}),
    servers: (notes) => ({ '.mcp.json': { mcpServers: { notes } } }),
    args: (task) => ['-p', task, '--allowedTools', 'Bash,Read,Edit,Grep,Agent,mcp__notes'],
    shell: (command) => call('Bash', { command }),
    read: (file_path) => call('Read', { file_path }),
    search: (pattern) => call('Grep', { pattern, output_mode: 'content' }),
    edit: (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string }),
    mcp: (tool) => call(`mcp__notes__${tool}`, {}),
    delegate: (prompt) => [call('Agent', { description: 'Look', prompt, run_in_background: false })],
    subagent: 'subagent:general-purpose',
  },
  codex: {
    env: () => ({ SCRIPTED_KEY: 'made-up' }),
    home: (url) => ({
      '.codex/config.toml': toml([
        'model_provider = "scripted"',
        '[model_providers.scripted]',
        'name = "scripted"',
        `base_url = "${url}/v1"`,
        'env_key = "SCRIPTED_KEY"',
        'wire_api = "responses"',
      ]),
    }),
    servers: ({ command, args }) => ({
      '.codex/config.toml': toml([
        '[mcp_servers.notes]',
        `command = "${command}"`,
        `args = ${JSON.stringify(args)}`,
        // Otherwise a busy machine's first turn may begin without it.
        'required = true',
        // Otherwise Codex itself refuses a destructive tool when nobody is there to ask.
        'default_tools_approval_mode = "approve"',
      ]),
    }),
    args: (task) => ['exec', task],
    shell: execCommand,
    read: (path) => execCommand(`sed -n 1,200p ${path}`),
    search: (pattern) => execCommand(`rg -n ${pattern} .`),
    edit: (path, old, next) =>
      scripted('apply_patch', `*** Begin Patch\n*** Update File: ${path}\n@@\n-${old}\n+${next}\n*** End Patch`),
    mcp: (tool) => scripted(`mcp__notes__${tool}`, {}),
    delegate: (message) => [
      call('spawn_agent', { message, task_name: 'look', fork_turns: 'none' }, 'collaboration'),
      call('wait_agent', { timeout_ms: 60_000 }, 'collaboration'),
    ],
    subagent: 'subagent:default',
  },
  gemini: {
    env: (url) => ({ GEMINI_API_KEY: 'made-up', GOOGLE_GEMINI_BASE_URL: url }),
    home: () => ({ '.gemini/settings.json': { security: { auth: { selectedType: 'gemini-api-key' } } } }),
    servers: (notes) => ({ '.gemini/settings.json': { mcpServers: { notes } } }),
    args: (task) => ['--model', 'gemini-2.5-pro', '--yolo', '-p', task],
    shell: (command) => call('run_shell_command', { command }),
    read: (file_path) => call('read_file', { file_path }),
    search: (pattern) => call('grep_search', { pattern }),
    edit: (file_path, old_string, new_string) =>
      call('replace', { file_path, old_string, new_string, instruction: 'Mend it' }),
    mcp: (tool) => call(`mcp_notes_${tool}`, {}),
    delegate: (prompt) => [call('invoke_agent', { agent_name: 'generalist', prompt })],
    handBack: call('complete_task', { result: { response: 'Done.' } }),
  },
  opencode: {
    env: () => ({}),
    home: (url) => ({
      '.config/opencode/opencode.json': {
        model: 'scripted/model',
        provider: {
          scripted: {
            npm: '@ai-sdk/anthropic',
            options: { baseURL: `${url}/v1`, apiKey: 'made-up' },
            models: { model: {} },
          },
        },
      },
    }),
    servers: ({ command, args }) => ({
      'opencode.json': { mcp: { notes: { type: 'local', command: [command, ...args] } } },
    }),
    args: (task) => ['run', task],
    shell: (command) => call('bash', { command }),
    read: (filePath) => call('read', { filePath }),
    search: (pattern) => call('grep', { pattern }),
    edit: (filePath, oldString, newString) => call('edit', { filePath, oldString, newString }),
    mcp: (tool) => call(`notes_${tool}`, {}),
    delegate: (prompt) => [call('task', { description: 'Look', subagent_type: 'general', prompt })],
    subagent: 'subagent:general',
  },
};
