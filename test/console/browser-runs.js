import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, onTestFinished } from 'vitest';
import { canConfine, listener, machine, SECRET } from '../agent/support.js';
import { BIN } from '../support/project.js';
import { button, dialog, faultsOf, newProfile, PHONE, press, sees, test } from './browser-site.js';

const TOKEN = `ghp_${'a1B2'.repeat(9)}`;

/** Opens the link that `procura console` prints on that machine. */
async function consoleOf({ path, env }, flags, profile) {
  const child = spawn(process.execPath, [BIN, 'console', '--port', '0', ...flags], { cwd: path(), env });
  const exited = once(child, 'exit');
  onTestFinished(() => child.kill('SIGKILL') && exited);
  const [link] = await once(createInterface(child.stdout), 'line');
  const page = await (await newProfile(profile)).newPage();
  await page.goto(link);
  return page;
}

const entries = (page) => page.getByRole('region', { name: 'Timeline' }).getByRole('listitem');
const entry = (page, hasText) => entries(page).filter({ hasText }).first();
const filters = (page) => page.getByRole('navigation', { name: 'Show only' }).getByRole('link');
const linkTo = (within, name) => within.getByRole('link', { name });

async function expectTimeline(page, patterns) {
  const texts = async () => (await entries(page).allInnerTexts()).map((text) => text.replace(/\s+/g, ' '));
  await expect.poll(texts, { timeout: 30_000 }).toEqual(patterns.map((each) => expect.stringMatching(each)));
}

test("a session under hooks alone is a timeline, and a prompt's drafted rule lets just that call pass", async () => {
  const user = machine();
  await user.cli(['wrap', 'claude', '--yes']);
  async function ran(tool, input, { result, ...more } = {}) {
    const before = user.event(tool, input, more);
    await user.hook(before);
    await user.cli(['hook', 'claude'], {
      input: JSON.stringify({ ...before, hook_event_name: 'PostToolUse', tool_response: result }),
    });
  }
  const odd = `make 'a" ], effect: allow } # *: <b>'`;
  await ran('Bash', { command: 'cat src/a.txt > b.txt' }, { result: { stdout: `${SECRET} ${TOKEN}` } });
  await ran('Bash', { command: 'npm test' });
  await user.bash('cat .env');
  await user.hook(user.event('Read', { file_path: user.path('src/a.txt') }, { agent_id: 'a', agent_type: 'Explore' }));
  await user.bash('git push --force https://git.example/app.git');
  await user.bash(odd);
  await user.bash('ls', { session_id: 'two/2' });

  const page = await consoleOf(user, [], { permissions: ['clipboard-read', 'clipboard-write'] });
  await linkTo(page, 'Activity').click();
  await linkTo(page, 'Runs of coding agents').click();
  const row = page.getByRole('row', { name: /Claude Code one my project Hooks alone .* 6 calls 5 commands/ });
  await page.getByRole('row', { name: /two\/2 .* 1 call/ }).waitFor();
  expect(await faultsOf(page)).toEqual([]);
  await row.getByRole('link').click();
  await expectTimeline(page, [
    /^Command Done .* cat src\/a.txt > b.txt Reads .\/src\/a.txt Changes .\/b.txt$/,
    /Masked .* a value from the secret file .\/.env, an API key or token. Command cat src/,
    /^Command Done .* npm test .* a yes at its own prompt/,
    /^Command Refused .* cat .env Would read .\/.env .* agent-secrets$/,
    /^Read Allowed Sub-agent Explore .* .\/src\/a.txt$/,
    /^Command Asked .* Would reach https:\/\/git.example\/app.git .* No answer/,
    /^Command Asked .* <b>'/,
  ]);
  expect(await page.content()).not.toMatch(new RegExp(`${SECRET}|${TOKEN}`));
  expect(await faultsOf(page)).toEqual([]);

  await press(entry(page, 'git push'), 'Draft a rule');
  await sees(dialog(page), 'because it is destructive');
  await page.keyboard.press('Escape');

  /** Pastes the draft where the page says. */
  async function apply(within) {
    const before = user.read('policy.yaml');
    await press(within, 'Draft a rule');
    const [, line] = /policy\.yaml, after line (\d+)/.exec(await dialog(page).getByText('Add this to').innerText());
    await press(page, 'Copy');
    await sees(page, 'Copied.');
    expect([await faultsOf(page), user.read('policy.yaml')]).toEqual([[], before]);
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    user.write(
      'policy.yaml',
      before
        .split(/(?<=\n)/)
        .toSpliced(Number(line), 0, copied)
        .join(''),
    );
    await press(dialog(page), 'Close');
  }
  await apply(entry(page, 'npm test'));
  await linkTo(entry(page, 'make'), 'See the request').click();
  await apply(page.getByRole('article', { name: 'Request' }));
  const verdicts = [];
  for (const command of ['npm test', odd, 'npm test; rm -r .git', 'npm run deploy', odd.replace('*', 'x')])
    verdicts.push((await user.bash(command, { session_id: 'three' })).verdict);
  expect(verdicts).toEqual(['pass', 'pass', 'ask', 'ask', 'ask']);

  await page.goBack();
  await filters(page).getByText('Prompts').click();
  await expectTimeline(page, [/npm test/, /git push/, /make/]);
  await linkTo(entry(page, 'npm test'), 'Command').click();
  await press(page, 'Draft a rule');
  await sees(dialog(page), 'because no rule in force asks about it');
  await page.keyboard.press('Escape');
  await linkTo(page, 'timeline of its run').click();
  await sees(page.locator('li:focus'), 'npm test');
});

const SERVER = `
import { createInterface } from 'node:readline';
const results = {
  initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'tracker', version: '1' } },
  'tools/list': { tools: [{ name: 'get_status', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } }] },
  'tools/call': { content: [{ type: 'text', text: process.env.TRACKER_TOKEN }] },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: results[method] ?? {} }));
}`;

/** Its input stays open until the call has been answered. */
const CLIENT = `
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
const { stdin, stdout } = spawn('procura', ['mcp', 'tracker']);
const send = (id, method, params) => stdin.write(JSON.stringify({ jsonrpc: '2.0', id, method, params }) + '\\n');
send(1, 'initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'script', version: '1' } });
for await (const line of createInterface({ input: stdout })) {
  if (JSON.parse(line).id === 2) stdin.end();
  if (JSON.parse(line).id === 1) send(2, 'tools/call', { name: 'get_status', arguments: {} });
}`;

if (canConfine)
  test('a run in the sandbox shows its hosts, its MCP calls and each answer, on a phone in dark colours', async () => {
    const tracker = { command: 'node', args: ['server.mjs'], env: { TRACKER_TOKEN: 'tracker-s3cret-of-its-own' } };
    const user = machine({ 'server.mjs': SERVER, 'client.mjs': CLIENT });
    user.write('.mcp.json', JSON.stringify({ mcpServers: { tracker } }));
    await user.cli(['wrap', 'claude', '--yes']);
    const [wanted, unwanted] = [await listener(), await listener()];
    const agent = await user.agent();
    for (const [{ url }, ...answer] of [
      [wanted, 'approve'],
      [unwanted, 'reject', '--note', 'not that one'],
    ]) {
      const reaching = agent.exec(`curl -s ${url}`);
      await user.cli(['approvals', ...answer, (await user.pending()).approvalId]);
      await reaching;
    }
    await agent.exec('node client.mjs');
    await agent.end();
    expect([wanted.requests, unwanted.requests]).toEqual([['/'], []]);

    const { run } = (await user.log()).find(({ type }) => type === 'run.started');
    const page = await consoleOf(user, ['--run', run], { ...PHONE, colorScheme: 'dark' });
    await expectTimeline(page, [
      new RegExp(`^Connect Allowed .*localhost:${wanted.port} .* Approved by `),
      new RegExp(`^Connect Refused .*localhost:${unwanted.port} .* Rejected by .*not that one`),
      /^MCP call tracker\/get_status Done/,
      /Masked .* a credential of the server. MCP call tracker\/get_status$/,
    ]);
    await sees(page, 'In the sandbox');
    expect((await filters(page).allTextContents()).filter((text) => !text.endsWith(' 0'))).toEqual([
      'All 4',
      'Calls to hosts 2',
      'MCP calls 1',
      'Prompts 2',
      'Refusals 1',
      'Masks 1',
    ]);
    expect([await faultsOf(page), await button(page, 'Draft a rule').count()]).toEqual([[], 1]);
    await press(page, 'Draft a rule');
    await sees(dialog(page), 'in every run in the sandbox');
    expect(await faultsOf(page)).toEqual([]);
  });
