/** A store as a release left it, on either database and of any size. */
import { hash } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Database from 'better-sqlite3';
import { loadConfig } from '../../../dist/deployment/config/config.js';
import { copyToPostgres } from '../../../dist/deployment/copy.js';
import { sql } from '../../support/postgres.js';
import { configIn } from './setup.js';

/** Repeats a payment with its key, and one time in fifty a request that was rejected, under new ids and invoices. */
function grow(db, records) {
  const log = db.prepare('SELECT body FROM evidence ORDER BY seq').pluck().all().map(JSON.parse);
  const first = (invoice) => log.find(({ args }) => args?.invoice === invoice);
  const paid = log.filter(({ decisionId }) => decisionId === first('INV-001').decisionId);
  const rejected = log.filter(({ approvalId }) => approvalId === first('F-1').approvalId);
  const append = db.prepare("INSERT INTO evidence VALUES ('default', ?, ?)");
  const claim = db.prepare("INSERT INTO keys VALUES ('default', ?, NULL, NULL, ?)");
  for (let seq = log.length, call = 0; seq < log.length + records; call++) {
    const digest = hash('sha256', String(call));
    const [id, decisionId] = [`sha256:${digest}`, digest.slice(-36)];
    const model = call % 50 ? paid : rejected;
    for (const record of model) {
      const copy = { ...record, seq };
      if (copy.decisionId) copy.decisionId = decisionId;
      if (copy.approvalId) copy.approvalId = `ap-${digest.slice(0, 15)}`;
      if (copy.args) copy.args = { ...copy.args, invoice: `G-${call}` };
      append.run(seq++, JSON.stringify(copy));
    }
    if (model === paid) claim.run(id, JSON.stringify({ id, decisionId }));
  }
}

/** Makes `folder` a project whose store has this format, with `records` more than the one that is kept. */
export async function oldStore(folder, { format, url, records = 0 }) {
  const kept = (file) => new URL(`format-${format}/${file}`, import.meta.url);
  const [configFile, file] = [join(folder, 'procura.yaml'), join(folder, '.procura/procura.db')];
  const config = { ...configIn('.procura'), store: url, limits: { store_timeout: '30s' } };
  writeFileSync(configFile, JSON.stringify(config));
  cpSync(kept('keys'), join(folder, '.procura/keys'), { recursive: true });
  writeFileSync(file, gunzipSync(readFileSync(kept('procura.db.gz'))));
  const db = new Database(file);
  db.transaction(grow)(db, records);
  const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all();
  db.close();
  if (!url) return;

  // A copy rewrites no row. Without the tables that later formats added, it is what that release would have made.
  const added = Object.keys(await copyToPostgres(loadConfig(configFile), url)).filter((name) => !tables.includes(name));
  await sql(url, `DROP TABLE ${added.map((name) => `procura.${name}`)}`);
  await sql(url, "UPDATE procura.settings SET value = $1 WHERE id = 'format'", [format]);
}
