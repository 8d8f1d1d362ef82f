/** Starts a program in a sandbox. */

import { type ChildProcess, fork, type StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { quoteWord } from '../../../core/request/command.ts';
import { realPath } from '../../../resolve/paths.ts';
import { DIST } from '../../../util/package.ts';
import { systemPath } from '../../../util/programs.ts';
import { newFolder, sandboxesFolder } from './folders.ts';
import type { FromKeeper, ToKeeper } from './keeper.ts';
import type { Mounts } from './mounts.ts';
import { helperPrograms, unavailable } from './requirements.ts';

const LOOPBACK = 'localhost,127.0.0.1,::1';

export const script = (name: string): string => join(DIST, 'gateways', 'agent', 'sandbox', name);

export interface Plan {
  readonly words: readonly string[];
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
  readonly mounts: Mounts;
  /** The ports of this machine's loopback that appear inside from the start. Each connection is still asked about. */
  readonly ports: readonly number[];
  /** For a credential that an agent or a daemon keeps. */
  readonly usesSockets?: boolean | undefined;
  readonly stdio: readonly ['inherit' | 'pipe' | 'ignore', 'inherit' | 'pipe', 'inherit' | 'pipe'];
  mayConnect(host: string, port: number): boolean | Promise<boolean>;
}

export interface Started {
  readonly process: ChildProcess;
  /** The program's exit code, once all its output has come. It rejects if the sandbox could not start. */
  readonly ended: Promise<number>;
  kill(): void;
}

/** The library takes these for a pattern's. As `?` each matches itself, and little else. */
const literal = (path: string): string => path.replace(/[*[\]]/g, '?');

export function startSandbox({ words, cwd, env, mounts, ports, usesSockets, stdio, mayConnect }: Plan): Started {
  const own = newFolder();
  mkdirSync(join(own, 'empty'));
  const { bwrap, socat, rg } = helperPrograms();
  const settings: Extract<ToKeeper, { command: string }>['settings'] = {
    filesystem: {
      denyRead: [...mounts.hidden, sandboxesFolder()].map(literal),
      // Whoever could replace the proxy's socket with a link could reach any other socket through it.
      allowRead: [...mounts.shown, own].map(literal),
      allowWrite: [...mounts.writable],
      denyWrite: [...mounts.fixed],
      allowGitConfig: true,
    },
    network: { allowedDomains: [], deniedDomains: [], allowAllUnixSockets: usesSockets, allowLocalBinding: true },
    allowPty: true,
    ...(process.platform === 'linux' && { bwrapPath: bwrap, socatPath: socat, ripgrep: { command: rg as string } }),
  };
  // The library sets a TMPDIR that need not exist, and would keep private networks from the proxy, and so out of reach.
  const variables = [`TMPDIR=${env.TMPDIR ?? '/tmp'}`, `NO_PROXY=${LOOPBACK}`, `no_proxy=${LOOPBACK}`];
  const inner = ['exec', 'env', ...variables, process.execPath, script('inside.js'), ports.join(), ...words];
  const keeper = fork(script('keeper.js'), {
    cwd: join(own, 'empty'),
    env: { ...process.env, TMPDIR: own, PATH: systemPath().join(delimiter) },
    execArgv: [],
    // Ctrl-C is for the program, and would otherwise end the sandbox around it.
    detached: true,
    stdio: [...stdio, 'ipc'] as StdioOptions,
  });
  const send = (message: ToKeeper) => keeper.connected && keeper.send(message, () => {});
  // A link on the way may be hidden inside. Bubblewrap would then start in the home folder, and say nothing.
  const folder = realPath(cwd);
  const command = `cd ${quoteWord(folder)} && ${inner.map(quoteWord).join(' ')}`;
  send({ settings, command, cwd: folder, env: { ...env, PWD: folder } });
  let failure: string | undefined;
  keeper.on('message', async (message: FromKeeper) => {
    if ('failure' in message) failure = message.failure;
    else send({ id: message.id, isAllowed: await mayConnect(message.host.toLowerCase(), message.port) });
  });
  const ended = new Promise<number>((resolve, reject) => {
    // A child whose channel this side has closed never emits `close`.
    const outputs = [keeper.stdout, keeper.stderr].map((stream) => stream && once(stream, 'close'));
    keeper.on('error', reject).on('exit', async (code) => {
      await Promise.allSettled(outputs);
      rmSync(own, { recursive: true, force: true });
      if (failure) reject(unavailable(failure, 'Run "procura doctor".'));
      else resolve(code ?? 1);
    });
  });
  return { process: keeper, ended, kill: () => void (keeper.connected && keeper.disconnect()) };
}
