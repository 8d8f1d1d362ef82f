import { spawn } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Owns what a benchmark starts, and ends it in reverse order. */
export class Scope {
  #endings = [];

  defer(end) {
    this.#endings.push(end);
  }

  folder() {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), 'procura-bench-')));
    this.defer(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  }

  spawn(command, args, options) {
    const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'], ...options });
    const closed = new Promise((resolve) => child.once('close', resolve));
    this.defer(() => {
      child.kill();
      return closed;
    });
    return child;
  }

  /** Returns the port, on loopback, that the server was given. */
  async listen(server) {
    const sockets = new Set();
    server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    this.defer(() => {
      for (const socket of sockets) socket.destroy();
      server.close();
    });
    return server.address().port;
  }

  async close() {
    while (this.#endings.length > 0) await this.#endings.pop()();
  }
}
