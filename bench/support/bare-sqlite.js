import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { LOG_LINE } from './workload.js';

/** Returns the least that a durable guard could write for a call: a nonce, three counters and a log row, in one commit. */
export function bareCommit(scope) {
  const db = new Database(join(scope.folder(), 'bare.db'));
  scope.defer(() => db.close());
  db.exec(`
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    CREATE TABLE nonces (id TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE counters (id INTEGER PRIMARY KEY, spent INTEGER NOT NULL);
    CREATE TABLE log (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
    INSERT INTO counters VALUES (1, 0), (2, 0), (3, 0)`);
  const claim = db.prepare('INSERT INTO nonces VALUES (?)');
  const charge = db.prepare('UPDATE counters SET spent = spent + 1 WHERE id IN (1, 2, 3)');
  const append = db.prepare('INSERT INTO log (body) VALUES (?)');
  return db.transaction(() => {
    claim.run(randomUUID());
    if (charge.run().changes !== 3) throw new Error('the bare commit missed a counter');
    append.run(LOG_LINE);
  }).immediate;
}

export function twoBareCommits(scope) {
  const commit = bareCommit(scope);
  return () => {
    commit();
    commit();
  };
}
