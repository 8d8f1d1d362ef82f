/** examples/python, with Debian's Python and its packages alone. */
import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventually, invoice, PAY, scriptedBank, serviceOf } from '../mcp/support.js';
import { listen } from '../mcp/web.js';
import { keyPair } from '../support/keys.js';
import { ROOT } from '../support/project.js';
import { credentials, serve } from '../support/served.js';

const PYTHON = '/usr/bin/python3';
const isMissing =
  !process.env.PROCURA_REQUIRE_ALL && spawnSync(PYTHON, ['-Ic', 'import requests, jwt, authlib']).status !== 0;

async function platform() {
  const api = await listen((_, response) => response.end('paid'));
  const services = {
    bank: serviceOf('scripted', { tools: { pay: PAY } }),
    web: { api: new URL(api.url).origin, tools: { pay: { ...PAY, route: 'POST /payments' } } },
  };
  const rules = [{ name: 'large', effect: 'approval_required', when: 'args.amount == "90.00"' }];
  const site = await scriptedBank({
    config: { services },
    rules,
    grant: { delegation: { redelegation: true, max_depth: 1 } },
  });
  const { url } = await serve(site);
  const { addAgent } = await credentials(site);
  for (const name of ['worker', 'clerk']) {
    const { publicKey, privateKey } = keyPair('ed25519');
    site.write(`${name}.key`, privateKey.export({ type: 'pkcs8', format: 'pem' }));
    await addAgent(`agent:${name}`, publicKey.export({ type: 'spki', format: 'pem' }));
  }
  const python = (...args) =>
    new Promise((resolve) => {
      execFile(PYTHON, ['-I', ...args], { cwd: site.folder, env: {} }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr }),
      );
    });
  return { ...site, url, api, python };
}

test.skipIf(isMissing)('the Python agent logs in, delegates, calls, and waits for a person', async () => {
  const site = await platform();
  const parties = '--agent agent:worker worker.key --sub-agent agent:clerk clerk.key --budget 100 EUR'.split(' ');
  const run = (service, target, name, amount) =>
    site.python(
      join(ROOT, 'examples/python/agent.py'),
      site.url + service,
      target,
      JSON.stringify(invoice(name, { amount })),
      ...parties,
    );
  const runs = Promise.all([
    run('/api/web', '/payments', 'approved-web', '90.00'),
    run('/mcp/bank', 'pay', 'approved-mcp', '90.00'),
    run('/mcp/bank', 'pay', 'rejected', '90.00'),
    run('/api/web', '/payments', 'too-much', '101.00'),
  ]);
  const { approvals } = site.procura;
  await eventually(async () => expect(await approvals.list()).toHaveLength(3));
  expect([site.api.seen, site.calls()]).toEqual([[], []]);
  for (const { approvalId, args, actor } of await approvals.list()) {
    expect(actor).toBe('agent:clerk');
    await (args.invoice === 'rejected' ? approvals.reject(approvalId) : approvals.approve(approvalId));
  }
  const [web, mcp, rejected, tooMuch] = await runs;
  expect(web).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/100 EUR\nwaiting for approval .+\ndone: paid\n$/),
  });
  expect(mcp).toMatchObject({ code: 0, stdout: expect.stringContaining('done: ') });
  expect(rejected).toMatchObject({ code: 1, stderr: 'rejected\n' });
  expect(tooMuch).toMatchObject({ code: 1, stderr: expect.stringMatching(/was denied/) });
  expect(site.api.seen).toHaveLength(1);
  expect(site.calls().map((args) => args.invoice)).toEqual(['approved-mcp']);
});

const AUTHLIB = `
import json, sys
from authlib.integrations.requests_client import OAuth2Session, OAuthError
from authlib.oauth2.rfc7523 import PrivateKeyJWT

origin = sys.argv[1]
def log_in(client, key, audience):
    session = OAuth2Session(client, open(key).read(), token_endpoint_auth_method=PrivateKeyJWT(audience, alg="EdDSA"))
    try:
        return session.fetch_token(origin + "/oauth/token", grant_type="client_credentials", audience="web")["token_type"]
    except OAuthError as error:
        return error.description
print(json.dumps([
    log_in("agent:worker", "worker.key", None),
    log_in("agent:worker", "clerk.key", None),
    log_in("nobody/agent:unknown", "clerk.key", None),
    log_in("agent:worker", "worker.key", origin),
]))`;

test.skipIf(isMissing)('Authlib is told which audience to send, in the words that a stranger gets', async () => {
  const site = await platform();
  const { stdout, stderr } = await site.python('-c', AUTHLIB, site.url);
  expect(stderr).toBe('');
  const [own, ...others] = JSON.parse(stdout);
  expect(own).toContain(`wrong aud. Set it to exactly ${site.url}, `);
  expect(others).toEqual([own, own, 'Bearer']);
});
