import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { hasPostgres } from './test/support/postgres.js';

/** The contract suite: all that the library promises is run again on the other store. */
const onPostgres = {
  name: 'postgres',
  include: [
    'test/providers/lookups.test.js',
    'test/library/**/*.test.js',
    'test/notify/*.test.js',
    'test/audit/store.test.js',
    'test/oauth/refresh.test.js',
  ],
  exclude: ['**/*.sqlite.test.js'],
  provide: { onPostgres: true },
};

/** Short files that take minutes. Vitest would start them last, and one core would idle until they ended. */
const SLOW =
  /test\/(faults\/campaign|clients\/real|console\/browser|sim\/sim|profiles\/\w+|conformance\/mcp|guards\/guards|docs\/tutorials)\.test\.js$/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId));
  }
}

const common = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  isolate: false,
  // Most of what a test allocates can die young, and no core is free to help collect it.
  execArgv: ['--min-semi-space-size=32', '--max-semi-space-size=32', '--single-threaded-gc'],
  setupFiles: 'test/support/fresh-start.js',
};

export default defineConfig({
  test: {
    globalSetup: 'test/support/setup.js',
    // One more than CI has cores, since tests also wait: for a timeout, a database or a browser.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
    projects: [{ name: 'all', include: ['test/**/*.test.js'] }, ...(hasPostgres ? [onPostgres] : [])].map(
      (project) => ({ test: { ...common, ...project } }),
    ),
  },
});
