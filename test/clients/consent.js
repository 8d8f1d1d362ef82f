/**
 * Codex logs in to `procura serve` with its own command, a person consents in Chromium, and Codex makes a
 * call. It is started in a network namespace that has only loopback, as `consent.js FOLDER CHROMIUM`.
 */
import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { startProvider } from '../console/oidc.js';
import { consentInBrowser } from '../support/consent.js';
import { DRIVERS } from './drivers.js';
import { workplace, writeAll } from './workplace.js';

const [base, executablePath] = process.argv.slice(2);
const driver = DRIVERS.codex;
const origin = 'http://127.0.0.1:7000';
const url = `${origin}/t/acme/mcp/notes`;

const [place, provider, browser] = await Promise.all([
  workplace(base, 'codex', { FIRST_TASK: [driver.mcp('list_notes')] }),
  startProvider({ ada: { groups: ['staff'] } }),
  chromium.launch({ executablePath }),
]);
provider.admit(origin);
const notes = {
  command: 'node',
  args: [fileURLToPath(new URL('notes-server.js', import.meta.url)), join(base, 'calls')],
  tools: { list_notes: { verbs: ['read'] } },
};
const templates = { reading: { groups: 'staff', grant: { aars_actions: ['read'], resources: ['mcp://notes/**'] } } };
const config = { version: 1, tenant: 'acme', console: { oidc: provider.oidc }, templates, services: { notes } };
writeAll(base, { 'server/procura.yaml': config });
const server = spawn('procura', ['serve', '--port', '7000', '--json'], { cwd: join(base, 'server'), env: place.env });
await once(server.stdout, 'data');

appendFileSync(join(place.home, '.codex/config.toml'), `[mcp_servers.notes]\nurl = "${url}"\nrequired = true\n`);
const login = spawn('codex', ['mcp', 'login', 'notes'], {
  cwd: place.root,
  env: place.env,
  stdio: ['ignore', 'pipe', 2],
});
const exited = once(login, 'exit');
for await (const [line] of on(createInterface(login.stdout), 'line', { close: ['close'] })) {
  const [address] = /http\S+\/oauth\/authorize[!-~]+/.exec(line) ?? [];
  if (address) await consentInBrowser(await browser.newPage(), address, 'ada');
}
const [code] = await exited;
const ended = await place.start('codex', driver.args('FIRST_TASK'));
const log = await place.procura('log', '--json', '--config', join(base, 'server/procura.yaml'));
const records = log.stdout.trim().split('\n').map(JSON.parse);
process.stdout.write(JSON.stringify({ code, ended, served: place.served(), records }), () => process.exit());
