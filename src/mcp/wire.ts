import type { Oversize } from './lines.ts';

/** A connection to an MCP server that carries one JSON-RPC message at a time. */
export interface Wire {
  send(text: string): void;
  /** Resolves when nothing of the server is left running. */
  close(): Promise<void>;
}

export interface WireEvents {
  onMessage(text: string | Oversize): void;
  /** Called once, after the last message. */
  onClose(why: string): void;
}

export type Connect = (events: WireEvents) => Wire;

export const MAX_REPLY_BYTES = 128 * 1024 * 1024;
