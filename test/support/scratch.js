import { existsSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';

const MEMORY = '/dev/shm';
/** The shared cluster grows to about half of this. */
const NEEDED_BYTES = 8 * 2 ** 30;

const { bavail = 0, bsize = 0 } = existsSync(MEMORY) ? statfsSync(MEMORY) : {};

/** Where a store waits for no disk. It is no place for programs, or for a project that a sandbox or a shell will see. */
export const SCRATCH = bavail * bsize > NEEDED_BYTES ? MEMORY : tmpdir();
