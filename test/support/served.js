import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { loadShared } from '../../src/deployment/config/config.ts';
import { findTenant } from '../../src/deployment/register.ts';
import { Signer } from '../../src/deployment/signer.ts';
import { openTenant } from '../../src/deployment/tenant.ts';
import { Credentials } from '../../src/engine/admin/credentials.ts';
import { serviceUrn } from '../../src/server/identity/access.ts';
import { LOCAL_ISSUER, mintToken } from '../../src/server/identity/tokens.ts';
import { startServer } from '../../src/server/server.ts';
import { BIN } from './project.js';

/** Serves a project in this process, on a free port of loopback. */
export async function serve(project, { waitMs } = {}) {
  const server = await startServer(loadShared(project.path('procura.yaml')), { host: '127.0.0.1', port: 0, waitMs });
  onTestFinished(() => server.close());
  return server;
}

/** Runs `procura serve` as a process of its own. */
export async function serveProcess(project, env = {}, flags = []) {
  const options = { cwd: project.folder, env: { ...process.env, ...env } };
  const child = spawn(process.execPath, [BIN, 'serve', '--port', '0', '--json', ...flags], options);
  const exited = once(child, 'exit');
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  onTestFinished(() => child.kill('SIGKILL') && exited);
  const failed = exited.then(() => [JSON.stringify({})]);
  const { url } = JSON.parse((await Promise.race([once(createInterface(child.stdout), 'line'), failed]))[0]);
  if (!url) throw new Error(`procura serve did not start: ${stderr}`);
  return { url, child, exited, stderr: () => stderr };
}

/** Does what `procura token`, `agents add` and `operators add` do, without a process for each. */
export async function credentials(project, tenantName) {
  const tenant = await openTenant(await findTenant(loadShared(project.path('procura.yaml')), tenantName));
  onTestFinished(() => tenant.store.close());
  const admin = new Credentials(tenant);
  return {
    tenant,
    addAgent: (id, publicKey, version = '1.0') => admin.addAgent(id, version, publicKey),
    operatorKey: async (id, roles = ['operator']) => (await admin.addOperator(id, roles, 3_600_000)).key,
    async token(grant, service, fields = {}) {
      const nowMs = tenant.store.nowMs();
      return mintToken(new Signer(tenant, 'token'), {
        issuer: LOCAL_ISSUER,
        audience: serviceUrn(service),
        tenant: tenant.config.tenant,
        clientId: 'procura-cli',
        chain: (await tenant.authority(grant)).chain,
        authentication: { profiles: [], atMs: nowMs, isSteppedUp: false },
        logins: {},
        nowMs,
        expiresAtMs: nowMs + 600_000,
        ...fields,
      });
    },
  };
}
