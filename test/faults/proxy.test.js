import pg from 'pg';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { createDatabase, hasPostgres, sql } from '../support/postgres.js';
import { startProxy } from '../support/proxy.js';

async function proxied() {
  const url = createDatabase(inject('cluster'));
  await sql(url, 'CREATE TABLE notes (id int)');
  const through = new URL(url);
  const proxy = await startProxy(Number(through.port));
  onTestFinished(() => proxy.close());
  through.port = proxy.port;
  const client = new pg.Client(through.href).on('error', () => {});
  await client.connect();
  await client.query('BEGIN; INSERT INTO notes VALUES (1)');
  return { proxy, client, notes: () => sql(url, 'SELECT id FROM notes') };
}

describe.skipIf(!hasPostgres)('the failing network', () => {
  test.each([
    ['before', []],
    ['after', [{ id: 1 }]],
  ])('a cut %s a COMMIT leaves the client without an answer', async (when, kept) => {
    const { proxy, client, notes } = await proxied();
    const cut = proxy.cutAtCommit(when);
    await expect(client.query('COMMIT')).rejects.toThrow();
    expect(await cut).toBe(true);
    expect(await notes()).toEqual(kept);
  });

  test('a black hole holds a COMMIT up until it ends', async () => {
    const { proxy, client, notes } = await proxied();
    proxy.blackhole();
    const committed = client.query('COMMIT');
    expect(await notes()).toEqual([]);
    proxy.restore();
    await committed;
    expect(await notes()).toEqual([{ id: 1 }]);
  });
});
