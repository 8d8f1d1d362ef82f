/**
 * The process that holds one sandbox. The library keeps one sandbox's state for a whole process, and leaves placeholder
 * files in its working folder. So each sandbox gets a process of its own, in an empty folder.
 */
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { SandboxManager, type SandboxRuntimeConfig } from '@anthropic-ai/sandbox-runtime';

export type ToKeeper =
  | {
      readonly settings: SandboxRuntimeConfig;
      readonly command: string;
      readonly cwd: string;
      readonly env: Record<string, string>;
    }
  | { readonly id: number; readonly isAllowed: boolean };

export type FromKeeper =
  { readonly id: number; readonly host: string; readonly port: number } | { readonly failure: string };

const questions = new Map<number, (isAllowed: boolean) => void>();
let lastId = 0;

const tell = (message: FromKeeper) => new Promise((resolve) => process.send?.(message, undefined, undefined, resolve));

const ask = ({ host, port = 0 }: { host: string; port?: number | undefined }) =>
  new Promise<boolean>((resolve) => {
    questions.set(++lastId, resolve);
    void tell({ id: lastId, host, port });
  });

async function leave(code: number): Promise<never> {
  await SandboxManager.reset();
  process.exit(code);
}

async function start({ settings, command, cwd, env }: Extract<ToKeeper, { command: string }>): Promise<void> {
  await SandboxManager.initialize(settings, ask);
  // The library would go on without the filter that keeps the sandbox from Docker's and the desktop's sockets.
  const [warning] = SandboxManager.checkDependencies(settings.ripgrep).warnings;
  if (warning) throw new Error(warning);
  const child = spawn('/bin/sh', ['-c', `exec ${await SandboxManager.wrapWithSandbox(command)}`], {
    cwd,
    env,
    stdio: 'inherit',
  });
  child.on('exit', (code, signal) => void leave(code ?? 128 + constants.signals[signal as NodeJS.Signals]));
  process.on('disconnect', () => child.kill('SIGKILL'));
  if (!process.connected) child.kill('SIGKILL');
}

process.on('message', (message: ToKeeper) => {
  if ('command' in message) {
    start(message).catch((error: Error) => tell({ failure: error.message }).then(() => leave(1)));
    return;
  }
  questions.get(message.id)?.(message.isAllowed);
  questions.delete(message.id);
});
