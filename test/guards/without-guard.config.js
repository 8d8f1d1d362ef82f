import { defineConfig } from 'vitest/config';
import { GUARDS } from './guards.js';

const { file, text, replacement } = GUARDS[process.env.PROCURA_GUARD];

/** Changes the source as it is loaded. No file is touched, so other tests can run meanwhile. */
const removeGuard = {
  name: 'remove-guard',
  enforce: 'pre',
  transform: (source, id) => (id.endsWith(`/${file}`) ? source.replace(text, () => replacement) : undefined),
};

export default defineConfig({
  plugins: [removeGuard],
  test: { include: ['test/library/races.test.js'], testTimeout: 60_000, pool: 'threads', cache: false },
});
