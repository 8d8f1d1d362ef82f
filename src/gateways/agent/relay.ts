/**
 * The short-lived end of a connection to a host: a hook, an MCP server's stand-in, or an approved program's. It behaves
 * as the process that the host runs for it. A client waits for one of these on each call, so this imports only Node.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';

/** The first line of a connection. */
export type Opening = { readonly token?: string } & (
  | {
      readonly kind: 'hook';
      readonly client: string;
      readonly waitMs: number;
      readonly env: Record<string, string | undefined>;
    }
  | { readonly kind: 'mcp'; readonly service: string }
  | { readonly kind: 'step'; readonly words: readonly string[]; readonly cwd: string }
  | { readonly kind: 'supervise' }
  | { readonly kind: 'published'; readonly id: number }
);

/** Each line that a host sends back. Bytes are in base64. */
export interface Frame {
  readonly out?: string;
  readonly err?: string;
  /** For the person, and not for the agent. */
  readonly terminal?: string;
  /** The host wants the input now. */
  readonly reads?: true;
  /** Null says that the program is not the host's to run. */
  readonly exit?: number | null;
  readonly signal?: NodeJS.Signals;
  /** Where the machine outside listens on loopback. */
  readonly ports?: readonly number[];
  /** A connection from outside waits for this port of the sandbox. */
  readonly dial?: { readonly id: number; readonly port: number };
}

/** How a process in the sandbox reaches the host outside. */
export interface Run {
  readonly port: number;
  readonly token: string;
  readonly config: string;
}

export const RUN_VARIABLE = 'PROCURA_RUN';
/** In the sandbox's home folder, for a client that keeps variables from the programs that it starts. */
export const RUN_FILE = '.procura-run';

export function currentRun(): Run | undefined {
  try {
    return JSON.parse(process.env[RUN_VARIABLE] ?? readFileSync(join(homedir(), RUN_FILE), 'utf8'));
  } catch {
    return undefined;
  }
}

export const connected = (to: string | number): Promise<Socket> =>
  new Promise((resolve, reject) => {
    const socket = connect({
      ...(typeof to === 'string' ? { path: to } : { port: to, host: '127.0.0.1' }),
      allowHalfOpen: true,
      noDelay: true,
    });
    socket.once('connect', () => resolve(socket)).on('error', reject);
  });

export function readFrames(socket: Socket, onFrame: (frame: Frame) => void): void {
  let rest = '';
  socket.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = lines.pop() as string;
    for (const line of lines) onFrame(JSON.parse(line));
  });
}

/** `input` is one line, or a stream. Resolves to the exit code, and rejects if the host goes away first. */
export const relay = (socket: Socket, opening: Opening, input: string | (() => Readable)): Promise<number | null> =>
  new Promise((resolve, reject) => {
    const pass = (stream: NodeJS.WriteStream, bytes: string) => {
      if (stream.write(bytes, 'base64') || socket.isPaused()) return;
      socket.pause();
      stream.once('drain', () => socket.resume());
    };
    socket.write(`${JSON.stringify(opening)}\n`);
    if (typeof input === 'string') socket.write(`${input}\n`);
    socket.on('error', reject).on('end', () => reject(new Error('its host ended before it had answered')));
    readFrames(socket, ({ out, err, terminal, reads, exit }) => {
      if (out) pass(process.stdout, out);
      if (err) pass(process.stderr, err);
      if (terminal) tell(terminal);
      if (reads && typeof input === 'function') feed(socket, input());
      if (exit === undefined) return;
      socket.destroy();
      resolve(exit);
    });
  });

/** A line of base64 for each piece, and an empty one at the end. The sandbox's proxy cannot carry half a closed connection. */
function feed(socket: Socket, input: Readable): void {
  socket.on('drain', () => input.resume());
  input.on('data', (chunk: Buffer) => socket.write(`${chunk.toString('base64')}\n`) || input.pause());
  input.on('end', () => socket.write('\n'));
}

function tell(text: string): void {
  try {
    writeFileSync('/dev/tty', text, { flag: 'r+' });
  } catch {
    // A client in an editor has no terminal. The desktop is told too.
  }
}
