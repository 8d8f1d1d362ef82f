import { resolve } from 'node:path';
import type { Command } from 'commander';
import { expand } from '../base/env.ts';
import { refusal } from '../base/errors.ts';
import { act, configOf, wantsJson } from './command.ts';
import { print, printJson } from './output.ts';

export function addStore(program: Command): void {
  const group = program.command('store').description('move and back up the store');

  const copy = group
    .command('copy')
    .description('move the SQLite store, with every tenant, to an empty PostgreSQL database')
    .argument('[url]', 'a postgres:// URL (default: the configuration\'s "store")');
  copy.action(async (given: string | undefined) => {
    const config = await configOf(copy);
    const url = given ?? (config.store && expand(config.store));
    if (!url)
      throw refusal('ARGUMENTS_INVALID', 'give the postgres:// URL to copy to, or set "store" in the configuration');
    const rows = await (await import('../store/copy.ts')).copyToPostgres(config, url);
    const next = `The SQLite store is retired. Give every process this "store", and the keys in ${config.keys}.`;
    await (wantsJson(copy)
      ? printJson({ rows })
      : print(`Moved ${rows.grants} grants and ${rows.evidence} records.\n${next}`));
  });

  const backup = group.command('backup').description('write a consistent copy of the SQLite store, while it is in use');
  act(backup.argument('<file>', 'a file that does not exist yet'), async ({ store, config }, [given]) => {
    const { SqliteStore } = await import('../store/sqlite/sqlite.ts');
    if (!(store instanceof SqliteStore))
      throw refusal('ARGUMENTS_INVALID', 'back PostgreSQL up with "pg_dump --schema procura"');
    const file = resolve(given);
    await store.backUp(file);
    return {
      json: { file, keys: config.keys },
      text: () => `Wrote ${file}. It needs the keys in ${config.keys}: back those up too.`,
    };
  });
}
