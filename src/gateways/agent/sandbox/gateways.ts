/** The MCP gateways of a run. They and their servers stay outside, with their credentials; the client gets only their messages. */

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { realPath } from '../../../resolve/paths.ts';
import { DIST } from '../../../util/package.ts';
import { BESIDE_SANDBOX } from '../../mcp/upstream/child.ts';
import type { Peer } from '../channel.ts';
import { isWritable, type Mounts } from './mounts.ts';

export const CLI = join(DIST, 'cli', 'main.js');

const MAX_GATEWAYS = 64;

export class Gateways {
  readonly #file: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #running = new Set<ChildProcess>();

  constructor(file: string, run: string, mounts: Mounts) {
    this.#file = file;
    // The agent could put a `node` of its own in a folder that it can write.
    const folders = (process.env.PATH ?? '')
      .split(delimiter)
      .filter((folder) => isAbsolute(folder) && !isWritable(mounts, realPath(folder)));
    this.#env = { ...process.env, PATH: folders.join(delimiter), [BESIDE_SANDBOX]: run };
  }

  /** Of the command, the agent chooses only the name of a service, which must be declared and accepted. */
  start(service: string, peer: Peer): void {
    if (this.#running.size >= MAX_GATEWAYS || !/^\w[\w.-]*$/.test(service))
      throw new Error('no such gateway can start');
    const gateway = spawn(process.execPath, [CLI, 'mcp', service, '--wait', '--config', this.#file], {
      cwd: dirname(this.#file),
      env: this.#env,
      detached: true,
    });
    this.#running.add(gateway);
    void peer.feed(gateway.stdin);
    peer.carry(gateway.stdout, 'out');
    peer.carry(gateway.stderr, 'err');
    gateway
      .on('error', () => {})
      .on('close', (code) => {
        this.#running.delete(gateway);
        peer.exit(code ?? 1);
      });
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#running, (gateway) => gateway.kill() && once(gateway, 'exit')));
  }
}
