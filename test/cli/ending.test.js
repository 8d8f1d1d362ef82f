/** Ending authority works whatever else is broken, and says plainly when it has not. */
import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, cpSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { ASK, DELEGABLE, ending, guarded, refusalOf } from '../support/guarded.js';
import { BIN, project, ROOT, rootGrant } from '../support/project.js';

const run = (site, line, options) => site.cli(line.split(' '), options);
const edit = (site, change) => site.write('procura.yaml', change(readFileSync(site.path('procura.yaml'), 'utf8')));

async function withTenants() {
  const bank = await guarded({
    config: { tenants: 'tenants/*.yaml' },
    files: { 'tenants/acme.yaml': '' },
    grant: null,
  });
  const acme = await bank.worker({ tenant: 'acme' });
  await acme.procura.grants.issue(rootGrant());
  return { ...bank, acme };
}

describe('with a broken configuration', () => {
  test.each([
    ['polcy: x\n', 'grants revoke root', 'GRANT_REVOKED'],
    ['limits: { nesting: none }\n', 'grants suspend root', 'GRANT_SUSPENDED'],
    ['webhook: [unclosed\n', 'principals block human:owner', 'PRINCIPAL_BLOCKED'],
    ['keys: ${NOT_SET_ANYWHERE}\n', 'actors block agent:worker', 'ACTOR_BLOCKED'],
  ])('%j does not stop "%s"', async (mistake, line, code) => {
    const { site, pay } = await guarded({ config: { state: 'elsewhere' } });
    appendFileSync(site.path('procura.yaml'), mistake);
    expect(await run(site, line)).toMatchObject({ code: 0, stderr: expect.stringContaining('needs mending') });
    expect(await ending(pay())).toBe(code);
  });

  test('approvals, credentials and sessions can be ended too', async () => {
    const { site, pay, procura } = await guarded({ rules: [ASK] });
    const [first, second] = [await pay(), await pay()];
    await procura.approvals.approve(first.approvalId);
    await run(site, 'operators add human:leaver');
    appendFileSync(site.path('procura.yaml'), 'polcy: x\n');
    for (const line of [
      `approvals revoke ${first.approvalId}`,
      `approvals reject ${second.approvalId}`,
      'operators remove human:leaver',
      'console logout human:leaver',
    ])
      expect([line, (await run(site, line)).code]).toEqual([line, 0]);
    expect((await procura.approvals.show(second.approvalId)).status).toBe('rejected');
  });

  test('a broken or removed tenant can be stopped, and a mistyped one is not made up', async () => {
    const { site, acme } = await withTenants();
    site.write('tenants/acme.yaml', 'polcy: [');
    expect((await run(site, 'grants suspend root --tenant acme')).code).toBe(0);
    rmSync(site.path('tenants/acme.yaml'));
    expect((await run(site, 'grants revoke root --tenant acme')).code).toBe(0);
    expect(await ending(acme.pay())).toBe('GRANT_REVOKED');
    expect(await run(site, 'actors block agent:worker --tenant acne')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('NOTHING was blocked'),
    });
  });

  test.each(['stat: real', 'limits:\n  state: real', 'state: [real', 'state: 5', ' state: real', 'tenat: acme'])(
    'after %j, the store is not guessed',
    async (mistake) => {
      const site = project({ 'procura.yaml': 'explain: true\n' });
      await (await site.open()).grants.issue(rootGrant());
      edit(site, (text) => `${text}${mistake}\n`);
      const { code, stderr } = await run(site, 'grants revoke root');
      expect([code, stderr]).toEqual([
        2,
        expect.stringMatching(/NOTHING was revoked: the grant still stands.*--config/s),
      ]);
    },
  );

  test('no store is created to be blocked in', async () => {
    const site = project({ 'procura.yaml': 'database: postgres://db/procura\n' });
    expect((await run(site, 'actors block agent:worker')).stderr).toContain('NOTHING was blocked');
    expect(existsSync(site.path('.procura'))).toBe(false);
  });
});

describe.skipIf(spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'tmpfs', '/mnt']).status !== 0)(
  'in mounts of its own',
  () => {
    /** Runs a shell script in a project, with a small disk for its state, and a grant. */
    function script(lines) {
      const site = project({ 'procura.yaml': 'state: disk/state\n', 'grant.yaml': rootGrant(), 'disk/empty': '' });
      const text = `exec 2>&1; procura() { "$NODE" "$BIN" "$@"; }; fill() { cat /dev/zero >> disk/fill 2> /dev/null; }
      mount -t tmpfs -o size=8m tmpfs disk; procura grants issue grant.yaml > /dev/null; ${lines}; true`;
      const env = { ...process.env, NODE: process.execPath, BIN, ROOT };
      return execFileSync('unshare', ['-rm', 'sh', '-c', text], { cwd: site.folder, env, encoding: 'utf8' });
    }

    test('a full disk stops neither the first ending nor the next, and the reserve comes back', () => {
      expect(
        script(`fill; procura actors block agent:worker; fill; procura grants revoke root
        rm disk/fill; procura grants list; wc -c < disk/state/procura.db.reserve`),
      ).toMatch(/^agent:worker is blocked.\nRevoked root.\n.*root +revoked.*\n1048576\n$/s);
    });

    test('a running process can revoke on a full disk, and do nothing else', () => {
      const program = `const { open } = await import(process.env.ROOT + 'dist/index.js');
      const { grants } = await open();
      (await import('node:child_process')).spawnSync('sh', ['-c', 'cat /dev/zero > disk/fill']);
      await grants.renew('root').catch(({ message }) => console.log(message));
      console.log((await grants.revoke('root')).grants.join())`;
      expect(script(`"$NODE" --input-type=module -e "${program}"`)).toMatch(/disk of \S+ is full.*\nroot\n$/);
    });

    test('with the reserve gone, it says that the grant stands, and why', () => {
      expect(script('rm disk/state/procura.db.reserve; fill; procura grants revoke root')).toMatch(
        /the grant (still stands|MAY STILL STAND).\n.*disk of \S+ is full/,
      );
    });

    const HOMELESS = 'unset XDG_STATE_HOME; export HOME=/dev/null; mount -t tmpfs tmpfs /var/tmp';

    test('without a home, a restored state folder is still seen', () => {
      expect(
        script(`${HOMELESS}; cp -a disk/state older; procura grants revoke root
        rm -r disk/state; cp -a older disk/state; procura check`),
      ).toMatch(/^Revoked root.\nstore: error: .*STORE_ROLLED_BACK/);
    });

    test('a folder that others can write in is not trusted, and that is said', () => {
      const output = script(`${HOMELESS}; mkdir -m 777 /var/tmp/procura-0; procura grants list; procura check`);
      expect(output.match(/^.*(?=a restore of the whole state folder would go unseen)/gm)).toEqual([
        'procura: ',
        'store: warning: ',
      ]);
    });
  },
);

test('check reports a halted store, and resuming does not first say that no call runs', async () => {
  const site = project({ 'procura.yaml': 'explain: true\n', 'grant.yaml': rootGrant() });
  await run(site, 'grants issue grant.yaml');
  cpSync(site.path('.procura'), site.path('older'), { recursive: true });
  await run(site, 'grants revoke root');
  rmSync(site.path('.procura'), { recursive: true });
  renameSync(site.path('older'), site.path('.procura'));
  expect(await run(site, 'check')).toMatchObject({ code: 1, stdout: expect.stringContaining('STORE_ROLLED_BACK') });
  expect(await run(site, 'store resume --reason restored')).toMatchObject({ code: 0, stderr: '' });
  expect((await run(site, 'check')).code).toBe(0);
});

test.each(['polcy: x', 'policy: missing.yaml'])('check reports a tenant whose file says %j', async (text) => {
  const { site } = await withTenants();
  expect((await run(site, 'check')).code).toBe(0);
  site.write('tenants/acme.yaml', text);
  expect(await run(site, 'check')).toMatchObject({ code: 1, stdout: expect.stringContaining('tenant acme: error:') });
});

test.each([
  ['actors', 'agent:worker', 'ACTOR_BLOCKED'],
  ['principals', 'human:owner', 'PRINCIPAL_BLOCKED'],
])('%s block fails for the tenants that it misses, and can reach them all', async (group, id, code) => {
  const { site, acme } = await withTenants();
  expect(await run(site, `${group} block ${id}`)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/NOT blocked.* acme/),
  });
  expect(await ending(acme.pay())).toBe('done');
  expect(await run(site, `${group} block ${id} --all-tenants`)).toMatchObject({ code: 0, stderr: '' });
  expect(await ending(acme.pay())).toBe(code);
  await run(site, `${group} unblock ${id} --all-tenants`);
  expect(await ending(acme.pay())).toBe('done');
});

test('the grants under a block are shown as blocked, and one yet to start as scheduled, but not in JSON', async () => {
  const { site, procura } = await guarded({ grant: DELEGABLE });
  await procura.grants.delegate('root', { authority_id: 'child', actor: 'subagent:clerk' });
  await procura.grants.issue(rootGrant({ authority_id: 'other', actor: 'agent:other' }));
  const not_before = new Date(Date.now() + 600_000).toISOString();
  await procura.grants.issue(rootGrant({ authority_id: 'soon', actor: 'agent:soon', not_before }));
  await procura.actors.block('Agent:Worker');
  for (const line of ['grants list', 'grants tree'])
    expect((await run(site, line)).stdout).toMatch(/root +blocked.*child +blocked.*other +active.*soon +scheduled/s);
  expect((await run(site, 'grants show child')).stdout).toMatch(/Status +blocked\nBlock +agent:worker is blocked/);
  expect((await run(site, 'grants show child --json')).json.revocation.status).toBe('active');
});

test('a standing approval refuses an amount with a thousands point, and shows no limit that it lacks', async () => {
  const { site, pay, procura } = await guarded({ rules: [{ ...ASK, approval: { standing: '8h' } }] });
  const { approvalId } = await pay();
  for (const amount of ['1.000', '10.000']) {
    const { message } = await refusalOf(procura.approvals.approve(approvalId, { standing: { for: '1h', amount } }));
    expect(message).toContain('malformed');
  }
  expect((await run(site, `approvals approve ${approvalId} --for 1h`)).stdout).toContain('any number of calls');
});
