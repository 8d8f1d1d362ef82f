import { execFileSync } from 'node:child_process';
import { chmodSync, chownSync, copyFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { Client } from '../../src/store/postgres/client.ts';
import { PostgresStore } from '../../src/store/postgres/postgres.ts';
import { hasPostgres, sql, startCluster } from '../support/postgres.js';
import { quickProject } from '../support/project.js';

/** Whether the connection is encrypted, or why there is none. */
async function outcomeOf(connectionString) {
  let client;
  try {
    client = new Client({ connectionString }).on('error', () => {});
    await client.connect();
    const { rows } = await client.query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()');
    return rows[0].ssl ? 'encrypted' : 'plain';
  } catch (error) {
    return error.message;
  } finally {
    await client?.end();
  }
}

const HBA = `
hostssl all bound 127.0.0.1/32 scram-sha-256
hostssl all clear 127.0.0.1/32 password
hostnossl all plain 127.0.0.1/32 trust
host all procura 127.0.0.1/32 trust`;

test.runIf(hasPostgres)("a store's URL asks for TLS as libpq's does", async () => {
  const files = quickProject({});
  const [cert, key] = [files.path('server.crt'), files.path('server.key')];
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=DNS:localhost'];
  const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
  execFileSync('openssl', ['req', '-x509', ...newKey, ...subject, '-out', cert], { stdio: 'ignore' });
  const cluster = await startCluster({ fsync: 'off' });
  onTestFinished(() => cluster.stop());
  const [{ data_directory: data }] = await sql(cluster.url, 'SHOW data_directory');
  for (const name of ['server.crt', 'server.key']) {
    copyFileSync(files.path(name), join(data, name));
    chmodSync(join(data, name), 0o600);
    chownSync(join(data, name), statSync(data).uid, statSync(data).gid);
  }
  writeFileSync(join(data, 'pg_hba.conf'), HBA);
  for (const role of ['bound', 'clear', 'plain']) await sql(cluster.url, `CREATE USER ${role} SUPERUSER PASSWORD 'pw'`);
  await sql(cluster.url, 'ALTER SYSTEM SET ssl = on');
  await sql(cluster.url, 'SELECT pg_reload_conf()');
  await expect.poll(() => outcomeOf(cluster.url), { timeout: 30_000 }).toBe('encrypted');

  const at = (user, query, host = 'localhost') => `postgres://${user}:pw@${host}:${cluster.port}/postgres?${query}`;
  const withoutTls = inject('cluster');
  expect(await outcomeOf(at('bound', 'sslrootcert=system'))).toContain('self-signed');
  vi.stubEnv('SSL_CERT_FILE', cert);
  for (const [url, outcome] of [
    [at('bound', ''), 'encrypted'],
    [at('plain', ''), 'plain'],
    [withoutTls, 'plain'],
    [at('procura', 'sslmode=disable'), 'plain'],
    [`${withoutTls}?sslmode=require`, 'does not support SSL'],
    [at('bound', 'sslmode=require'), 'self-signed'],
    [at('bound', 'ssl\nmode=require\n'), 'self-signed'],
    [at('bound', 'sslrootcert=system'), 'encrypted'],
    [at('bound', 'sslrootcert=system', '127.0.0.1'), 'does not match'],
    [at('bound', 'sslrootcert=system&sslmode=prefer'), 'needs sslmode=verify-full'],
    [at('bound', `sslmode=verify-ca&sslrootcert=${cert}`, '127.0.0.1'), 'encrypted'],
    [at('bound', 'sslmode=verify'), 'must be one of'],
    [at('bound', 'channel_binding=require'), 'encrypted'],
    [at('clear', 'channel_binding=require'), 'channel_binding is required'],
    [at('procura', 'channel_binding=require'), 'channel_binding is required'],
    [at('procura', 'channel_binding=require&sslmode=disable'), 'channel_binding is required'],
    [`${withoutTls}?channel_binding=require`, 'does not support SSL'],
  ])
    expect(await outcomeOf(url), url).toContain(outcome);

  const store = await PostgresStore.open(at('bound', 'sslrootcert=system&channel_binding=require'), 30_000);
  onTestFinished(() => store.close());
  expect(await store.departed([await store.register()])).toEqual([]);
});
