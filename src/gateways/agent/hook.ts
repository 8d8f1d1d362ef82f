/**
 * `procura hook`. Loading the engine takes longer than a client should wait on each call, so a host keeps it loaded:
 * the process outside the sandbox, or else one that the first hook starts. Clients run the tool when a hook fails, so
 * every failure here is exit code 2, which they all take for a denial.
 */
import { mkdirSync, statSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join, resolve } from 'node:path';
import { findConfig, userFolder } from '../../util/project.ts';
import { connected, currentRun, relay } from './relay.ts';

export const MAX_EVENT_BYTES = 64 * 1024 * 1024;
/** Just under the minute that clients give a hook by default. */
export const USUAL_WAIT_MS = 50_000;

const DENIED = 2;
/** How long a decision may take, besides the wait for a person. */
const DECIDE_WITHIN_MS = 8000;
/** An approved command that the host runs itself ends within this, counted from the hook's start. */
export const deadlineOf = (waitMs: number): number => waitMs + DECIDE_WITHIN_MS;

/** The variables that say where a client keeps its settings and its project. */
const OF_CLIENTS = /^(CLAUDE|CODEX|GEMINI|OPENCODE|XDG)_\w*(DIR|HOME|CONFIG|PATH|ENTRYPOINT)$/;

export interface HookOptions {
  readonly client: string;
  readonly waitMs: number;
  readonly config: string | undefined;
}

export async function hook(options: HookOptions): Promise<void> {
  const deny = (why: string) => {
    process.stderr.write(`Procura could not decide this call, so it must not run: ${why}\n`);
    process.exit(DENIED);
  };
  process.on('uncaughtException', (error) => deny(error.message));
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => deny(`it got ${signal}`));
  setTimeout(() => deny('its host did not answer in time'), deadlineOf(options.waitMs)).unref();
  try {
    process.exitCode = (await ask(options)) ?? DENIED;
  } catch (error) {
    deny((error as Error).message);
  }
}

async function ask({ client, waitMs, config }: HookOptions): Promise<number | null> {
  const text = await readEvent();
  const { cwd } = JSON.parse(text);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => OF_CLIENTS.test(name)));
  const run = currentRun();
  const socket = run ? await connected(run.port) : await hostOf(configOf(config, cwd));
  // JSON has line breaks only between its tokens.
  return relay(socket, { kind: 'hook', client, waitMs, env, token: run?.token }, text.replaceAll('\n', ' '));
}

const readEvent = (): Promise<string> =>
  new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    process.stdin.on('error', reject).on('end', () => resolve(Buffer.concat(chunks).toString()));
    process.stdin.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_EVENT_BYTES) reject(new Error('the event is larger than 64 MiB'));
      else chunks.push(chunk);
    });
  });

/** An agent that has gone to another folder is still under its project's rules. */
function configOf(named: string | undefined, cwd: unknown): string {
  if (named) return resolve(named);
  for (const folder of [cwd, process.env.CLAUDE_PROJECT_DIR, process.env.GEMINI_PROJECT_DIR, '.']) {
    const file = typeof folder === 'string' && findConfig(folder);
    if (file) return file;
  }
  throw new Error(`there is no procura.yaml in ${cwd} or above it. Set the project up with "procura wrap".`);
}

/** Starts the host if none runs. */
async function hostOf(config: string): Promise<Socket> {
  const program = process.argv[1] as string;
  const folder = join(userFolder(), 'hosts');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // Neither a project that has moved nor an upgraded Procura must meet the earlier host.
  const [project, procura] = [statSync(join(config, '..')), statSync(program)];
  const name = [
    project.dev,
    project.ino,
    Buffer.from(config).reduce((sum, byte) => (sum * 31 + byte) % 2 ** 40, 0),
    procura.ino,
    Math.floor(procura.mtimeMs),
  ]
    .map((each) => each.toString(36))
    .join('-');
  // A socket's path has at most about 100 bytes, which a home folder alone may have.
  process.chdir(folder);
  try {
    return await connected(name);
  } catch {
    const { spawn } = await import('node:child_process');
    const host = spawn(process.execPath, [program, 'hook', '--host', name, '--config', config], {
      detached: true,
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    // It prints a line once it listens, or has found that another does.
    await new Promise((resolve) => host.stdout.resume().once('close', resolve).once('data', resolve));
    host.stdout.destroy();
    host.unref();
    return connected(name);
  }
}
