import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { LoggingMessageNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { expect, onTestFinished, test } from 'vitest';
import { Masker } from '../../src/util/masker.ts';
import { secretsInFile } from '../../src/util/secret-values.ts';
import { MASK } from '../../src/util/secrets.ts';
import { BIN, project, ROOT, records, rootGrant } from '../support/project.js';

const TOKEN = 'tracker-Zx81Qp44Lm09';
const ENV = 'DEBUG=true\nPORT=3000\nDB_USER=postgres\nDB_PASSWORD="s3 \\ cr\u00e9t/pass"\nAPI_KEY=Kq7fT2mX9wLp\n';
const RANDOM = 'aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5';

async function leaky(files, { rules = [], ...service } = {}) {
  const tools = Object.fromEntries(['search', 'fail', 'write'].map((name) => [name, { verbs: ['read'] }]));
  const way = {
    command: process.execPath,
    args: [join(ROOT, 'test/mcp/servers/leaky.js')],
    env: { LEAKY_TOKEN: TOKEN },
  };
  const site = project({
    ...files,
    'procura.yaml': { policy: { default: 'allow', rules }, services: { leaky: { ...way, tools, ...service } } },
  });
  const procura = await site.open();
  await procura.grants.issue(rootGrant({ authority_id: 'g', resources: ['**'], aars_actions: ['read'] }));
  const heard = [];
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, 'mcp', 'leaky', '--grant', 'g'],
    cwd: site.folder,
    env: process.env,
    stderr: 'pipe',
  });
  transport.stderr.on('data', (text) => heard.push(String(text)));
  const client = new Client({ name: 'agent', version: '1' });
  client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => heard.push(params.data.text));
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = (name, args) =>
    client.callTool({ name, arguments: args }, undefined, { onprogress: ({ message }) => heard.push(message) });
  return {
    ...site,
    procura,
    heard,
    call,
    search: async (...names) => (await call('search', { files: names })).content[0].text,
  };
}

test('no secret reaches the client in a result, an error, progress, a log or standard error, and all else does', async () => {
  const { call, heard, procura } = await leaky({ '.env': ENV });
  const expected = `DEBUG=true\nPORT=3000\nDB_USER=postgres\nDB_PASSWORD="${MASK}"\nAPI_KEY=${MASK}\ntoken ${MASK}\n`;
  const { content, structuredContent } = await call('search', { files: ['.env'] });
  const blob = Buffer.from(content[2].resource.blob, 'base64').toString();
  expect([content[0].text, JSON.parse(content[1].text).text, blob, structuredContent.lines.join('\n')]).toEqual(
    Array(4).fill(expected),
  );
  await expect(call('fail', { files: ['.env'] })).rejects.toThrow(expected);
  expect(heard.join('').split(expected)).toHaveLength(4);
  expect(heard[0]).toContain(`starting with ${MASK}`);

  const log = await records(procura);
  const decisions = log.filter(({ type }) => type === 'decision').map(({ decisionId }) => decisionId);
  await expect
    .poll(async () =>
      (await records(procura)).flatMap(({ type, decisionId }) => (type === 'reply.masked' && decisionId) || []),
    )
    .toEqual(decisions);
  expect(JSON.stringify(await records(procura))).not.toMatch(/Kq7fT2|Zx81Qp/);
});

test('a call that carries a mask never reaches its tool', async () => {
  const { call } = await leaky({});
  for (const args of [
    { content: `KEY=${MASK}` },
    { edits: [{ patch: `+KEY=${MASK}` }] },
    { url: `https://example.com/?key=${encodeURIComponent(MASK)}` },
  ])
    expect((await call('write', args))._meta['procura/outcome'].status).toBe('invalid');
  expect((await call('write', { content: 'masked by Procura' })).content[0].text).toBe('written');
});

test('the policy says which files are secret, and a file that changes is read again', async () => {
  const rules = [
    { name: 'vendor', resources: ['vendor.ini'], effect: 'deny' },
    { name: 'local', resources: ['./.env.test'], effect: 'allow' },
  ];
  const files = {
    'conf/vendor.ini': '[sftp]\npassword = hunter2!x\n',
    '.env.test': 'API_KEY=for-the-tests\n',
    '.env.example': 'API_KEY=put-yours-here\n',
  };
  const { search, write } = await leaky(files, { rules });
  expect(await search(...Object.keys(files))).toBe(
    `[sftp]\npassword = ${MASK}\nAPI_KEY=for-the-tests\nAPI_KEY=put-yours-here\ntoken ${MASK}\n`,
  );
  write('api/.env', 'SECRET=made-just-now\n');
  await sleep(200);
  await expect.poll(() => search('api/.env'), { timeout: 10_000 }).toContain(`SECRET=${MASK}`);
});

test('a service can go without masks', async () => {
  const { search } = await leaky({ '.env': ENV }, { masks: false });
  expect(await search('.env')).toBe(`${ENV}token ${TOKEN}\n`);
});

const { privateKey } = generateKeyPairSync('ec', {
  namedCurve: 'P-256',
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  publicKeyEncoding: { type: 'spki', format: 'pem' },
});

test.each([
  [
    '.env',
    "export A_TOKEN='two words' # why\r\nURL=postgres://app:p%40ss9x@db/app\r\nSTRIPE=Kq7fT2mX9wLp0Zz1\r\n",
    ['two words', 'p%40ss9x', 'Kq7fT2mX9wLp0Zz1'],
    ['postgres://app', 'db/app'],
  ],
  ['.env', 'DB=jdbc:postgresql://db/app?user=app&password=hunter2hunter', ['hunter2hunter'], ['db/app']],
  [
    '.env',
    'POSTGRES_PASSWORD=postgres\nNODE_ENV=production\nAUTH_URL=http://localhost:3000/auth\nKEY_PATH=./keys/a.pem\nTOKEN_TTL=3600\nMODEL=gpt-4o-mini-2024-07-18\nREGION=eu-west-1\nAPP_NAME=My Fine Shop\n',
    [],
    'all',
  ],
  [
    '.env',
    'DB_PASSWORD=swordfish\nCONN=Server=db;User Id=sa;Password=Tr0ub4dor;\n',
    ['=swordfish', 'Tr0ub4dor'],
    ['Server=db'],
  ],
  [
    '.env',
    'OPENAI_API_KEY=your-api-key-here\nA_TOKEN=YOUR_ACCESS_TOKEN\nB_SECRET=change-me\nCACHE_KEY=products_v2\n',
    [],
    'all',
  ],
  ['.env', 'ADMIN_PIN=482913\nCACHE_KEY=Kq7fT2mX9wLp0Zz1\n', ['482913', 'Kq7fT2mX9wLp0Zz1'], []],
  ['secrets/db_password.txt', 'correct-horse\n', ['correct-horse'], []],
  ['terraform.tfvars', 'region = "us-east-1"\ndb_password = "a\\"b-12345"\n', ['b-12345'], ['us-east-1']],
  ['secrets.yaml', 'stripe:\n  apiKey: abc-123-def\n  timeout: 30\n', ['abc-123-def'], ['timeout: 30']],
  ['credentials', `[default]\naws_secret_access_key = /${RANDOM}/x+\n`, [RANDOM], ['[default]']],
  ['.npmrc', '//packages.example/:_authToken=0f3c9a-token\n', ['0f3c9a-token'], ['packages.example']],
  ['.netrc', 'machine example.com login me password open-sesame\n', ['open-sesame'], ['example.com']],
  ['.git-credentials', 'https://me:open-sesame@git.example\n', ['open-sesame'], ['git.example']],
  [
    'sa.json',
    JSON.stringify({ type: 'service_account', private_key: privateKey }, null, 1),
    privateKey.split('\n').slice(1, 3),
    ['service_account'],
  ],
  ['id_ecdsa', privateKey, privateKey.split('\n').slice(1, 3), []],
])(
  'the secrets of %s are masked in a search of it, and its ordinary values are not',
  (name, text, secrets, ordinary) => {
    const found = text
      .split('\n')
      .map((line, index) => `${name}:${index + 1}:${line}`)
      .reverse()
      .join('\n');
    const shown = JSON.parse(
      new Masker(secretsInFile(name, text)).json(JSON.stringify([found, 'a swordfish, in postgres'])),
    );
    for (const secret of secrets) expect(shown[0]).not.toContain(secret);
    for (const kept of ordinary === 'all' ? [found] : ordinary) expect(shown[0]).toContain(kept);
    expect(shown[1]).toBe('a swordfish, in postgres');
  },
);

test.each([
  ['.env', 'DATABASE_URL=postgres://me:open%22sesame@db.example/app'],
  ['secrets.yaml', `password: 'open"sesame' # ours\r\n`],
  ['secrets.yaml', 'password: "open\\"sesame"'],
  ['credentials.json', '\ufeff{"password":"open\\"sesame"}'],
])('a secret is masked as its program reads it from %s: %j', (name, text) => {
  expect(new Masker(secretsInFile(name, text)).text('it is open"sesame')).toBe('it is [masked by Procura]');
});

test('well-known formats are masked wherever they stand, and code that only looks like one is not', () => {
  const masker = new Masker([]);
  const tokens = ['ghp_', 'npm_', 'sk_live_', 'sk-ant-api03-', 'xoxb-12-', 'glpat-', 'AIza'].map(
    (prefix) => prefix + RANDOM,
  );
  for (const token of [...tokens, `AKIA${'A1'.repeat(8)}`, `eyJ${RANDOM}.eyJ${RANDOM}.${RANDOM}`]) {
    const json = JSON.stringify({ text: JSON.stringify(`a\n${token} b`) });
    expect(JSON.parse(JSON.parse(masker.json(json)).text)).toBe(`a\n${MASK} b`);
  }
  const diff = privateKey.replace(/^/gm, '+');
  for (const text of [privateKey, diff, diff.slice(0, 150)])
    expect(masker.text(text)).not.toContain(privateKey.split('\n')[1]);

  const image = Buffer.concat([
    Buffer.from([0xff, 0xd8, 0xff]),
    Buffer.from(`/AIza${RANDOM}xyz`, 'base64'),
    randomBytes(3000),
  ]).toString('base64');
  const code =
    'npm_config_user_agent_of_this_process_x, task-management-for-2024-and-beyond, sk-learn-pipeline-with-2-steps, "-----BEGIN PRIVATE KEY-----"';
  const plain = `{ "id" : 12345678901234567890, "a":"\\u00e9\\/", "text":${JSON.stringify(code)}, "data":"${image}", "nextCursor":"eyJ${RANDOM}.eyJ${RANDOM}.${RANDOM}" }`;
  expect(masker.json(plain)).toBe(plain);
  expect(masker.json(plain.replace('"a"', `"ghp_${RANDOM}"`))).toBe(plain.replace('"a"', `"${MASK}"`));
});
