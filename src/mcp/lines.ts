import type { Readable } from 'node:stream';

const NEWLINE = 0x0a;
const EDGE_BYTES = 2048;

/** What is known of a line that was too long to keep. */
export interface Oversize {
  readonly id: string | number | undefined;
  readonly method: string | undefined;
}

/** Reads a stream line by line. A line past `maxBytes` is dropped as it arrives, so memory stays bounded. */
export function readLines(stream: Readable, maxBytes: number, onLine: (line: Buffer | Oversize) => void): void {
  let parts: Buffer[] = [];
  let bytes = 0;
  let head: Buffer | undefined;

  const add = (part: Buffer) => {
    parts.push(part);
    bytes += part.length;
    if (bytes <= maxBytes) return;
    const kept = Buffer.concat(parts);
    head ??= Buffer.from(kept.subarray(0, EDGE_BYTES));
    parts = [Buffer.from(kept.subarray(-EDGE_BYTES))];
  };
  const end = () => {
    const line = parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts);
    const dropped = head;
    [parts, bytes, head] = [[], 0, undefined];
    if (dropped) onLine(salvage(dropped.toString(), line.toString()));
    else if (line.length > 0) onLine(line);
  };

  stream.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, start)) {
      add(chunk.subarray(start, at));
      end();
      start = at + 1;
    }
    if (start < chunk.length) add(chunk.subarray(start));
  });
  stream.on('end', end);
}

/** Finds the members that stand before the first nested value or after the last, only so that an error can be addressed. */
export function salvage(head: string, tail: string): Oversize {
  const outer = `${/^\s*\{[^{[]*/.exec(head)?.[0] ?? ''} ${tail.trimEnd().slice(0, -1).split(/[}\]]/).at(-1)}`;
  const id = /"id"\s*:\s*(-?(?:0|[1-9]\d{0,14})(?![\d.])|"[ !#-[\]-~]{0,256}")/.exec(outer)?.[1];
  return { id: id && JSON.parse(id), method: /"method"\s*:\s*"([\w/]{1,64})"/.exec(outer)?.[1] };
}
