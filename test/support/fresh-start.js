/**
 * A worker runs many files, so that it loads the packages once. Each file still gets `src` and `test` anew, with empty
 * caches and no mocks. A file that changes the state of a package must change it back.
 */
import { vi } from 'vitest';

// Vitest does this between isolated files, and has no public way to ask for it.
globalThis.__vitest_mocker__.reset();
vi.useRealTimers().unstubAllEnvs().unstubAllGlobals().resetModules();

await import('./declared-reads.js');
