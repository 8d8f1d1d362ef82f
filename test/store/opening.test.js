import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { createSecret, readSecret } from '../../src/deployment/keys.ts';
import { STORE_VERSION } from '../../src/store/migrations.ts';
import { captureStderr, codeOf, ending, refusalOf } from '../support/guarded.js';
import { hasPostgres, sql } from '../support/postgres.js';
import { started } from '../support/processes.js';
import { project } from '../support/project.js';
import { bankOn, built, changed, newDatabase, newStore, openSqlite, STORES } from './support.js';

const POLICY = { default: 'allow', rules: [] };

describe.each(STORES)('opening %s', (kind) => {
  test('several processes create one store and one key at once', async () => {
    const site = project({
      'procura.yaml': { store: newStore(kind), policy: POLICY, limits: { store_timeout: '30s' } },
    });
    const source = `
      import { loadConfig } from ${built('deployment/config/config.js')};
      import { openDeployment } from ${built('deployment/deployment.js')};
      import ${built(kind === 'SQLite' ? 'store/sqlite/sqlite.js' : 'store/postgres/postgres.js')};
      process.on('message', () =>
        openDeployment(loadConfig('procura.yaml')).then(({ keys }) => keys.fingerprint, String).then((got) => process.send(got)));
      process.send('ready');`;
    const processes = await Promise.all(Array.from({ length: 4 }, () => started(site, source)));
    const answers = await Promise.all(processes.map(({ ask }) => ask('go')));
    expect(answers).toEqual(Array(4).fill(readSecret(site.path('.procura/keys/secret.key')).fingerprint));
  });

  test('a store from a newer version is refused at the start, and by a process that is running', async () => {
    captureStderr();
    const url = newStore(kind);
    const { site, procura, pay, effects } = await bankOn(url);
    expect(await ending(pay())).toBe('done');
    if (url) await sql(url, "UPDATE procura.settings SET value = $1 WHERE id = 'format'", [STORE_VERSION + 1]);
    else openSqlite(site).pragma(`user_version = ${STORE_VERSION + 1}`);

    expect((await refusalOf(site.open())).message).toMatch(/from a newer Procura.*Upgrade Procura/);
    expect(await ending(pay())).toBe('STORE_UNAVAILABLE');
    expect((await refusalOf(procura.grants.usage('root'))).message).toMatch(/a newer Procura has upgraded it/);
    expect(effects).toHaveLength(1);
  });

  test('a process with other keys, or with none, is refused', async () => {
    const store = newStore(kind);
    const { site } = await bankOn(store);
    createSecret(site.path('other'), true);
    for (const keys of ['other', 'none']) {
      site.write('procura.yaml', { store, keys, policy: POLICY });
      expect((await refusalOf(site.open())).message).toMatch(/does not hold the keys that this store was created with/);
    }
    expect(existsSync(site.path('none'))).toBe(false);
  });
});

describe.skipIf(!hasPostgres)('opening a database', () => {
  const opening = (store) => project({ 'procura.yaml': { store, policy: POLICY } }).open();

  test('a role needs to own the schema, and nothing else', async () => {
    const url = newDatabase();
    const username = `role_${randomUUID().slice(0, 8)}`;
    await sql(url, `CREATE ROLE ${username} LOGIN`);
    expect((await refusalOf(opening(changed(url, { username })))).message).toMatch(/permission denied/);
    await sql(url, `CREATE SCHEMA procura AUTHORIZATION ${username}`);
    const { pay } = await bankOn(changed(url, { username }));
    expect(await ending(pay())).toBe('done');
  });

  test('an encoding that would lose text is refused', async () => {
    const name = `latin_${randomUUID().slice(0, 8)}`;
    await sql(inject('cluster'), `CREATE DATABASE ${name} ENCODING LATIN1 TEMPLATE template0`);
    expect((await refusalOf(opening(changed(inject('cluster'), { pathname: name })))).message).toMatch(/LATIN1.*UTF8/);
  });

  test('a URL that cannot be used is a fault of the configuration, and is not quoted', async () => {
    const url = changed(inject('cluster'), { password: 'marker' });
    for (const store of [
      url.replace('postgres:', 'mysql:'),
      url.replace(/:\d+\//, ':port/'),
      `${url}?sslrootcert=${project().path('missing.pem')}`,
    ]) {
      expect(await codeOf(opening(store))).toBe('CONFIGURATION_INVALID');
      expect((await refusalOf(opening(store))).message).not.toContain('marker');
    }
  });
});
