/** Stands in for a program while an approved use of it waits. The host runs that use, and any other runs here as it would. */
import { spawnSync } from 'node:child_process';
import { constants } from 'node:os';
import { basename } from 'node:path';
import { connected, currentRun, type Run, relay } from '../relay.ts';

const [program = '', ...args] = process.argv.slice(2);

const { port, token } = currentRun() as Run;
const opening = { kind: 'step', words: [basename(program), ...args], cwd: process.cwd(), token } as const;
const code = await relay(await connected(port), opening, () => process.stdin);
if (code === null) {
  const { status, signal } = spawnSync(program, args, { stdio: 'inherit' });
  process.exitCode = status ?? (signal ? 128 + constants.signals[signal] : 127);
} else process.stdout.write('', () => process.exit(code));
