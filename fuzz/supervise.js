/** Runs jobs in a process of their own, since only killing a process stops native code that has hung. */
import { fork } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Yields each job's result. Jobs share a process until one has a finding. */
export async function* supervise(jobs) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'procura-fuzz-')));
  let child;
  try {
    for (const job of jobs) {
      // Resolvers read the home folder and the environment, and a seed must mean the same on any machine.
      child ??= fork(new URL('watchdog.js', import.meta.url), { env: { HOME: folder } });
      const result = await run(child, { ...job, folder: mkdtempSync(join(folder, 'job-')) });
      if (result.finding) {
        child.kill('SIGKILL');
        child = undefined;
      }
      yield { name: job.name, ...result };
    }
  } finally {
    child?.kill('SIGKILL');
    rmSync(folder, { recursive: true, force: true });
  }
}

const run = (child, job) =>
  new Promise((resolve) => {
    child.removeAllListeners('exit').once('message', resolve);
    child.once('exit', (code, signal) => resolve({ finding: `The process ended with ${signal ?? code}.` }));
    child.send(job);
  });
