/** The deployments that `make.js` has kept. */
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { newDatabase } from '../store/support.js';
import { hasPostgres, program } from '../support/postgres.js';
import { project, ROOT } from '../support/project.js';

export const HERE = join(ROOT, 'test/released');

/** Such as `0.1/sqlite`. */
export const KEPT = readdirSync(HERE)
  .filter((name) => /^\d/.test(name))
  .flatMap((release) => (hasPostgres ? ['sqlite', 'postgres'] : ['sqlite']).map((kind) => join(release, kind)));

export function restore(name) {
  const kept = (file) => join(HERE, name, file);
  const site = project();
  cpSync(kept('.'), site.folder, { recursive: true });
  const store = name.includes('postgres') ? newDatabase() : undefined;
  const stored = gunzipSync(readFileSync(kept(store ? 'dump.sql.gz' : 'procura.db.gz')));
  if (store) execFileSync(program('psql'), ['--no-psqlrc', '--set=ON_ERROR_STOP=1', store], { input: stored });
  else site.write('.procura/procura.db', stored);
  site.write('procura.yaml', { ...parse(readFileSync(kept('procura.yaml'), 'utf8')), store, keys: 'keys' });
  return site;
}
