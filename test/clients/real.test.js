/** The four real clients, each with an empty environment and home folder, and no network but loopback. */

import { execFile, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { test as anyTest, describe, expect } from 'vitest';
import { MASK } from '../../src/util/secrets.ts';
import { project, ROOT } from '../support/project.js';
import { DRIVERS } from './drivers.js';

const PATH = '/usr/bin:/bin:/usr/sbin:/sbin';

// Whatever a client leaves running ends with the namespace. Procura tells its sandboxes' folders apart by the ids of
// processes, which repeat in each namespace, so each gets a place of its own for them.
const ISOLATED = [
  ...['--map-root-user', '--net', '--pid', '--mount-proc', '--kill-child', 'sh', '-c'],
  'ip link set lo up && mkdir -p -m 700 /tmp/procura-0 && mount -t tmpfs -o mode=700 none /tmp/procura-0 && "$@"',
  'sh',
];

const lacking = [
  ...Object.keys(DRIVERS).filter((name) => !existsSync(join(ROOT, 'test/clients/installed/node_modules/.bin', name))),
  ...['bwrap', 'socat', 'rg'].filter((name) => !PATH.split(':').some((folder) => existsSync(join(folder, name)))),
  ...(spawnSync('unshare', [...ISOLATED, 'true'], { env: { PATH } }).status === 0 ? [] : ['namespaces']),
];
if (lacking.length > 0) {
  const message = `Without ${lacking.join(', ')}, the tests of real coding agents`;
  if (process.env.PROCURA_REQUIRE_ALL) throw new Error(`${message} cannot run.`);
  console.warn(`${message} are skipped. Install the agents with "npm ci --prefix test/clients/installed".`);
}

const test = (name, run) => anyTest.skipIf(lacking.length > 0)(name, { timeout: 300_000 }, run);

const chromium = PATH.split(':')
  .map((folder) => join(folder, 'chromium'))
  .find(existsSync);

async function isolated(script, ...args) {
  const words = [process.execPath, join(ROOT, 'test/clients', script), ...args];
  const { stdout } = await promisify(execFile)('unshare', [...ISOLATED, ...words], {
    env: { PATH },
    maxBuffer: 2 ** 26,
  });
  return JSON.parse(stdout);
}

async function play(scenario, client) {
  const seen = await isolated('scenarios.js', scenario, client, project().path());
  expect(seen.ended.code, seen.ended.stderr).toBe(0);
  expect(seen.leaked).toEqual([]);
  expect(seen.verified).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(' 0 different, 0 cannot be replayed'),
  });
  return seen;
}

const has = (text) => expect.stringContaining(text);

// Codex names itself by a metadata document, which cannot be fetched here.
anyTest.skipIf(lacking.length > 0 || !chromium)(
  'codex logs in, a person consents, and it calls',
  { timeout: 300_000 },
  async () => {
    const { code, ended, served, records } = await isolated('consent.js', project().path(), chromium);
    expect([code, ended.code, served], ended.stderr).toEqual([0, 0, ['list_notes']]);
    const parties = { principal: 'human:ada', actor: 'https://chatgpt.com/oauth/codex/client.json' };
    expect(records.slice(0, 2)).toMatchObject([
      { type: 'grant.issued', ...parties, statement: { authority_source: { type: 'oauth_authorization' } } },
      { tool: 'notes/list_notes', effect: 'allow', ...parties },
    ]);
  },
);

describe.each(Object.keys(DRIVERS))('%s', (client) => {
  test('under procura run it works unasked, finds no secret, pushes once when approved, and stops when revoked', async () => {
    const { results, records, ...seen } = await play('confined', client);
    const allowed = (tool) => records.filter((each) => each.effect === 'allow' && each.tool === tool);

    expect(results).toMatchObject({
      read: has('a - b'),
      search: has('test.js'),
      test: has('it adds'),
      mcp: has('list_notes has run'),
    });
    expect(seen.ofSubagent[0]).toContain('it adds');
    expect(allowed('agent/edit')).toHaveLength(1);
    expect(allowed('agent/delegate')).toHaveLength(1);
    expect(allowed('notes/list_notes')).toHaveLength(1);
    const { subagent } = DRIVERS[client];
    const ofSubagents = records.filter(({ effect, actor }) => effect === 'allow' && actor !== 'agent:coding');
    expect(ofSubagents.map(({ actor }) => actor)).toEqual(subagent ? [subagent] : []);

    expect(results).toMatchObject({
      // Gemini CLI refuses that file itself, before it calls the hook.
      readSecret: has(client === 'gemini' ? 'Path not in workspace' : 'POLICY_DENIED'),
      cat: has('POLICY_DENIED'),
      glob: has('POLICY_DENIED'),
      grep: has('.env: Permission denied'),
      script: has('EACCES'),
    });

    expect(results.push).toContain('main -> main');
    expect(results.push).not.toContain('fatal');
    const asked = records.filter(({ type }) => type === 'approval.requested');
    expect(asked.map(({ tool }) => tool)).toEqual(['agent/shell', 'notes/delete_notes']);
    expect(seen.waits).toEqual([
      { tool: 'agent/shell', pushes: 0, served: ['list_notes'], code: 0 },
      { tool: 'notes/delete_notes', pushes: 1, served: ['list_notes'], code: 0 },
    ]);
    expect(seen).toMatchObject({
      pushes: 1,
      atRemote: 'Mend the sum\nStart\n',
      served: ['list_notes', 'delete_notes'],
    });

    expect(results.revoked).toContain('GRANT_REVOKED');
    expect(seen.commits).toBe('Mend the sum\nStart\n');
    expect(records.filter(({ cause }) => cause === 'lost')).toEqual([]);
  });

  test('with hooks alone it reads and calls a server, is denied the secret, and gets a copy of it masked', async () => {
    const { wrapped, results, records, served } = await play('hooksAlone', client);
    expect(wrapped.code, wrapped.stderr).toBe(0);
    expect(results).toEqual({
      read: has('a - b'),
      mcp: has('list_notes has run'),
      cat: has('POLICY_DENIED'),
      copied: has(`connecting with ${MASK}`),
      printed: has(`connecting with ${MASK}`),
    });
    expect(records.flatMap(({ effect }) => effect ?? [])).toEqual(['allow', 'allow', 'deny', 'allow', 'allow']);
    expect(served).toEqual(['list_notes']);
  });
});
