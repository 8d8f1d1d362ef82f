import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { LOG_LINE } from './workload.js';

const SCHEMA = `
  CREATE TABLE nonces (id text PRIMARY KEY);
  CREATE TABLE counters (id integer PRIMARY KEY, spent bigint NOT NULL);
  CREATE TABLE log (seq bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text NOT NULL);
  INSERT INTO counters VALUES (1, 0), (2, 0), (3, 0);
  CREATE FUNCTION bare_commit(nonce text, line text) RETURNS bigint LANGUAGE plpgsql AS $$
  DECLARE total bigint;
  BEGIN
    INSERT INTO nonces VALUES (nonce);
    UPDATE counters SET spent = spent + 1 WHERE id = 1;
    UPDATE counters SET spent = spent + 1 WHERE id = 2;
    UPDATE counters SET spent = spent + 1 WHERE id = 3 RETURNING spent INTO STRICT total;
    INSERT INTO log (body) VALUES (line);
    RETURN total;
  END $$`;

/** Returns the bare commit as one prepared call of a function, in a database of its own. Every call hits the same rows. */
export async function bareCommit(scope, cluster, poolSize) {
  const pool = new pg.Pool({ connectionString: await cluster.createDatabase(), max: poolSize, idleTimeoutMillis: 0 });
  // The cluster may stop before a connection has finished closing. A query that fails still rejects.
  pool.on('error', () => {});
  scope.defer(() => pool.end());
  for (const setting of ['fsync', 'synchronous_commit']) {
    const { rows } = await pool.query(`SHOW ${setting}`);
    if (rows[0][setting] !== 'on') throw new Error(`the cluster is not durable: ${setting} is not on`);
  }
  await pool.query(SCHEMA);
  return () => pool.query({ name: 'bare', text: 'SELECT bare_commit($1, $2)', values: [randomUUID(), LOG_LINE] });
}
