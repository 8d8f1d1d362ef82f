/** The host's end of the sandbox's first process: signals, and ports in both directions. */
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { messageOf, refusal } from '../../../util/errors.ts';
import type { Peer } from '../channel.ts';
import type { Frame } from '../relay.ts';

export class Supervisor {
  #peer: Peer | undefined;
  #ports = '';
  #lastId = 0;
  readonly #published = new Map<number, Server>();
  readonly #callers = new Map<number, Socket>();

  /** Only the first to connect is taken for it. */
  attach(peer: Peer): void {
    if (this.#peer) peer.socket.destroy();
    this.#peer ??= peer;
  }

  /** False if it is not there to hear. */
  send(frame: Frame): boolean {
    this.#peer?.send(frame);
    return this.#peer?.hasHungUp === false;
  }

  isPublished(port: number): boolean {
    return this.#published.has(port);
  }

  forward(ports: readonly number[]): void {
    if (ports.join() !== this.#ports && this.send({ ports })) this.#ports = ports.join();
  }

  /** Lets this machine reach a port of the sandbox. */
  async publish(port: number): Promise<void> {
    const server = createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) => {
      const id = ++this.#lastId;
      this.#callers.set(
        id,
        socket.on('error', () => {}).on('close', () => this.#callers.delete(id)),
      );
      if (!this.send({ dial: { id, port } })) socket.destroy();
    });
    await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: unknown) => {
      throw refusal('ARGUMENTS_INVALID', `--publish ${port}: ${messageOf(error)}`);
    });
    this.#published.set(port, server);
  }

  answer(id: number, { socket: inner }: Peer): void {
    const outer = this.#callers.get(id);
    this.#callers.delete(id);
    if (!outer) inner.destroy();
    else
      inner
        .on('close', () => outer.end())
        .pipe(outer.on('close', () => inner.end()))
        .pipe(inner);
  }
}
