import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import opa from '@open-policy-agent/opa-wasm';
import { CAP, PAYEES, TENANT, THRESHOLD, TOOL } from '../support/workload.js';

const OPA = process.env.OPA_BIN ?? 'opa';
const START_TIMEOUT_MS = 30_000;

export const hasOpa = () => spawnSync(OPA, ['--help']).status === 0;

/** One package for each tool, so that a query reaches no other tool's rules. */
const moduleOf = (tool) => `package ${tool.replace('/', '.')}

decision := "deny" if {
  denied
} else := "approval_required" if {
  input.cents > ${THRESHOLD * 100}
} else := "allow"

denied if input.tenant != "${TENANT}"
denied if input.cents > ${CAP * 100}
denied if not payees[input.supplier]
denied if input.status != "active"

payees := {${PAYEES.map((payee) => `"${payee}"`).join(', ')}}
`;

/** Builds a bundle optimised for the tool that is called, and returns the folder that holds it as bundle.tar.gz. */
function build(scope, tools, target) {
  const cwd = scope.folder();
  mkdirSync(join(cwd, 'rules'));
  for (const [index, tool] of tools.entries()) writeFileSync(join(cwd, 'rules', `${index}.rego`), moduleOf(tool));
  execFileSync(OPA, ['build', '-t', target, '-O', '1', '-e', `${TOOL}/decision`, 'rules'], { cwd });
  return cwd;
}

export async function opaWasm(scope, tools) {
  const cwd = build(scope, tools, 'wasm');
  execFileSync('tar', ['-xzf', 'bundle.tar.gz'], { cwd, stdio: 'pipe' });
  const policy = await opa.loadPolicy(readFileSync(join(cwd, 'policy.wasm')));
  return (input) => policy.evaluate(input, `${input.tool}/decision`)[0].result;
}

async function freePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A server on loopback that logs no request, asked over one connection that is kept open. */
export async function opaServer(scope, tools) {
  const cwd = build(scope, tools, 'rego');
  const port = await freePort();
  const flags = ['--server', '--skip-version-check', '--log-level=error', `--addr=127.0.0.1:${port}`];
  scope.spawn(OPA, ['run', ...flags, '--bundle', 'bundle.tar.gz'], { cwd });
  const agent = new Agent({ keepAlive: true });
  scope.defer(() => agent.destroy());

  const decide = (input) =>
    new Promise((resolve, reject) => {
      const path = `/v1/data/${input.tool}/decision`;
      request({ agent, host: '127.0.0.1', port, path, method: 'POST' }, (response) => {
        let body = '';
        response.on('data', (chunk) => {
          body += chunk;
        });
        response.on('end', () => resolve(JSON.parse(body).result));
      })
        .on('error', reject)
        .end(JSON.stringify({ input }));
    });

  const deadlineMs = performance.now() + START_TIMEOUT_MS;
  while (!(await decide({ tool: TOOL }).catch(() => undefined))) {
    if (performance.now() > deadlineMs) throw new Error('the OPA server did not start');
    await sleep(100);
  }
  return decide;
}
