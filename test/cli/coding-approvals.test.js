import { expect, test } from 'vitest';
import { codingCalls } from '../support/coding-calls.js';
import { credentials, serve } from '../support/served.js';

test('lists, the log and the CSV show the command, the path or the host', async () => {
  const { files, shell, write, call } = await codingCalls();
  const long = `node run.js ${'padding '.repeat(1000)}the-end`;
  await shell('npm test');
  await shell('node a.js \u001b[2K\rhidden');
  const { approvalId } = await shell(long);
  await write('.husky/pre commit');
  await call('fetch', { url: 'https://docs.example.com/page?token=abc' });

  const [list, log, csv, shown] = await Promise.all(
    [['approvals', 'list'], ['log'], ['log', '--csv'], ['approvals', 'show', approvalId]].map(
      async (args) => (await files.cli(args)).stdout,
    ),
  );
  for (const text of [list, log]) {
    for (const end of ['$ npm test', './.husky/pre commit', 'https://docs.example.com/page'])
      expect(text.split(/ {2,}|\n/)).toContain(end);
    expect(text).toContain('hidden');
    expect(['\u001b', '\r'].filter((each) => text.includes(each))).toEqual([]);
  }
  expect(list).toContain(long);
  expect(log).toMatch(/\$ npm test .* [\da-f-]{36}\n/);
  expect(shown.split('\n')[0].replace(/^Command +/, '')).toBe(long);
  expect(csv).toMatch(/,observed,command,/);
  expect(csv).toContain(',"npm test",');
});

test('--run and --always say what stands, and for how long', async () => {
  const { files, shell, write } = await codingCalls();
  const approvals = async (...args) => (await files.cli(['approvals', ...args])).stdout;
  const [first, second, settings] = [await shell('npm test'), await shell('make'), await write('.husky/x')];
  expect(await approvals('show', first.approvalId)).toMatch(
    /--run or --always\nWould stand for +agent\/shell on .*\(\$ npm test\)/,
  );
  expect(await approvals('approve', first.approvalId, '--run')).toContain('($ npm test) in this run, until 2');
  expect(await approvals('approve', second.approvalId, '--always')).toContain('($ make) until the grant ends');
  expect(await approvals('list', '--standing')).toMatch(/\(\$ npm test\).*\n.*\(\$ make\)/);
  const later = { run: 'run-2' };
  expect([await shell('npm test'), await shell('npm test', later), await shell('make', later)]).toMatchObject(
    ['pass', 'ask', 'pass'].map((verdict) => ({ verdict })),
  );

  expect(await approvals('show', settings.approvalId)).not.toContain('--run');
  expect(await files.cli(['approvals', 'approve', settings.approvalId, '--run'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('STANDING_NOT_ALLOWED'),
  });
});

test('/v1 says what it offers, and takes an approval for the run', async () => {
  const { files, shell } = await codingCalls();
  const { approvalId } = await shell('npm test');
  const url = `${(await serve(files)).url}/v1/approvals/${approvalId}`;
  const key = await (await credentials(files)).operatorKey('human:lead', ['approver']);
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  const shown = await (await fetch(url, { headers })).json();
  expect(shown).toMatchObject({ offers: ['once', 'run', 'always'], items: [{ summary: 'npm test' }] });
  const body = JSON.stringify({ digest: shown.digest, standing: { run: true } });
  const answered = await (await fetch(`${url}/approve`, { method: 'POST', headers, body })).json();
  expect(answered.standing).toMatchObject({ run: 'run-1', resources: shown.scope });
  expect([(await shell('npm test')).verdict, (await shell('npm test')).verdict]).toEqual(['pass', 'pass']);
});
