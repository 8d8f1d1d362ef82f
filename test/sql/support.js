import { loadConfig } from '../../src/deployment/config/config.ts';
import { loadResolvers, validate } from '../../src/resolve/validate.ts';

/** Gives a function from a statement to its item, under a declaration with these options. */
export async function resolver(options = {}) {
  const query = { verbs: ['read'], resources: [{ sql: 'sql', ...options }] };
  const config = loadConfig({ services: { db: { tools: { query } } } });
  const tool = config.services.get('db').tools.get('query');
  await loadResolvers(tool);
  return (sql) => validate(tool, { sql }, [], config, { mask: (text) => text }).items[0];
}

/** An item's effects, as `statements.js` writes them. */
export function described({ effects }) {
  const all = effects.flatMap(({ verbs, resources, traits }) =>
    resources.flatMap(({ segments: [, , kind, schema, table = '*'] }) => {
      if (traits?.includes('unreadable')) return '?';
      if (kind !== 'tables') return verbs.join();
      return schema === undefined ? [] : `${verbs} ${schema === 'public' ? '' : `${schema}.`}${table}`;
    }),
  );
  return all.sort().join(', ');
}
