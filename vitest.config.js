import { defineConfig } from 'vitest/config';
import { hasPostgres } from './test/support/postgres.js';

/** The contract suite: all that the library promises is run again on the other store. */
const onPostgres = {
  name: 'postgres',
  include: [
    'test/library/**/*.test.js',
    'test/notify/*.test.js',
    'test/audit/store.test.js',
    'test/oauth/refresh.test.js',
  ],
  exclude: ['**/*.sqlite.test.js'],
  provide: { onPostgres: true },
};

export default defineConfig({
  test: {
    globalSetup: 'test/support/setup.js',
    // One more than CI has cores, since tests also wait: for a timeout, a database or a browser.
    maxWorkers: 3,
    // Each file gets a process of its own, so none can depend on what another left behind.
    projects: [{ name: 'all', include: ['test/**/*.test.js'] }, ...(hasPostgres ? [onPostgres] : [])].map(
      (project) => ({
        test: { testTimeout: 60_000, hookTimeout: 60_000, setupFiles: 'test/support/declared-reads.js', ...project },
      }),
    ),
  },
});
