/** The host's end of the connections that `relay.ts` opens. In a sandbox, any script can open one. */
import { createServer, type Server, type Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import * as z from 'zod';
import { DAY_MS, SECOND_MS } from '../../util/time.ts';
import { CLIENT_NAMES } from './client.ts';
import type { Frame, Opening } from './relay.ts';

const MAX_CONNECTIONS = 512;
const MAX_LINE_BYTES = 1024 * 1024;
const OPEN_WITHIN_MS = 10 * SECOND_MS;
const NEWLINE = 0x0a;

const opening: z.ZodType<Opening> = z.intersection(
  z.object({ token: z.string().optional() }),
  z.discriminatedUnion('kind', [
    z.object({
      kind: z.literal('hook'),
      client: z.enum(CLIENT_NAMES),
      waitMs: z.number().min(0).max(DAY_MS),
      env: z.record(z.string(), z.string()),
    }),
    z.object({ kind: z.literal('mcp'), service: z.string() }),
    z.object({ kind: z.literal('step'), words: z.array(z.string()), cwd: z.string() }),
    z.object({ kind: z.literal('supervise') }),
    z.object({ kind: z.literal('published'), id: z.int() }),
  ]),
);

export class Peer {
  readonly socket: Socket;
  #isGone = false;

  constructor(socket: Socket) {
    this.socket = socket;
    socket
      .on('error', () => {})
      .on('close', () => {
        this.#isGone = true;
      });
  }

  /** A peer never closes its side before it has its answer, unless it was killed. */
  get hasHungUp(): boolean {
    return this.#isGone || this.socket.readableEnded;
  }

  send(frame: Frame): boolean {
    return this.socket.writable && this.socket.write(`${JSON.stringify(frame)}\n`);
  }

  /** The next line. What follows it stays in the socket. Undefined if it is too long, or never ends. */
  line(maxBytes: number): Promise<string | undefined> {
    const { socket } = this;
    const chunks: Buffer[] = [];
    let bytes = 0;
    return new Promise((resolve) => {
      const finish = (text?: string) => {
        socket.off('data', onData).off('end', finish).off('close', onClose).pause();
        resolve(text);
      };
      const onClose = () => finish();
      const onData = (chunk: Buffer) => {
        const end = chunk.indexOf(NEWLINE);
        chunks.push(end < 0 ? chunk : chunk.subarray(0, end));
        bytes += end < 0 ? chunk.length : end;
        if (bytes > maxBytes) finish();
        else if (end >= 0) {
          finish(Buffer.concat(chunks).toString());
          if (end + 1 < chunk.length) socket.unshift(chunk.subarray(end + 1));
        }
      };
      socket.on('data', onData).on('end', finish).on('close', onClose).resume();
    });
  }

  /** Asks for the peer's input, and gives it to a program until either ends. */
  async feed(stdin: Writable): Promise<void> {
    this.send({ reads: true });
    stdin.on('error', () => {});
    while (!this.hasHungUp) {
      const piece = await this.line(MAX_LINE_BYTES);
      if (!piece) break;
      await new Promise((resolve) => stdin.write(piece, 'base64', resolve));
    }
    stdin.end();
    this.socket.resume();
  }

  /** Passes on a program's output, no faster than the peer takes it. */
  carry(stream: Readable, as: 'out' | 'err'): void {
    stream.on('data', (chunk: Buffer) => {
      if (this.send({ [as]: chunk.toString('base64') }) || !this.socket.writable) return;
      stream.pause();
      this.socket.once('drain', () => stream.resume());
    });
    this.socket.once('close', () => stream.resume());
  }

  exit(code: number | null, printed: { out?: string; err?: string } = {}): void {
    const encoded = (text = '') => Buffer.from(text).toString('base64');
    this.send({ out: encoded(printed.out), err: encoded(printed.err), exit: code });
    this.socket.end();
    this.socket.resume();
  }
}

/** A connection whose handler throws is dropped, which its other end takes for a refusal. */
export function channel(handle: (opening: Opening, peer: Peer) => Promise<void>): Server {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, async (socket) => {
    const peer = new Peer(socket);
    const timer = setTimeout(() => socket.destroy(), OPEN_WITHIN_MS);
    try {
      const first = opening.parse(JSON.parse((await peer.line(MAX_LINE_BYTES)) ?? ''));
      clearTimeout(timer);
      await handle(first, peer);
    } catch {
      clearTimeout(timer);
      socket.destroy();
    }
  });
  server.maxConnections = MAX_CONNECTIONS;
  return server;
}
