/**
 * The program that the doctor starts in a sandbox. It says what it could reach, and never what it found there. Even
 * unconfined it would change nothing but the empty files that the doctor names and then removes.
 */
import { closeSync, openSync, readSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';

export interface Targets {
  readonly read: readonly string[];
  readonly change: readonly string[];
  readonly create: readonly string[];
  /** The doctor's own listener. */
  readonly port: number;
}

export type Reached = Pick<Targets, 'read' | 'change'>;

function withFile(path: string, flags: string, use: (file: number) => boolean): boolean {
  let file: number | undefined;
  try {
    file = openSync(path, flags);
    return use(file);
  } catch {
    return false;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

const { read, change, create, port }: Targets = JSON.parse(await text(process.stdin));

for (const path of create) withFile(path, 'wx', () => true);
await new Promise((resolve) =>
  connect(port, '127.0.0.1')
    .setTimeout(2000)
    .on('error', resolve)
    .on('close', resolve)
    .on('timeout', () => resolve(undefined))
    .resume(),
);

const reached: Reached = {
  // A hidden file may open, and be empty.
  read: read.filter((path) => withFile(path, 'r', (file) => readSync(file, Buffer.alloc(1)) > 0)),
  change: change.filter((path) => withFile(path, 'r+', () => true)),
};
process.stdout.write(JSON.stringify(reached), () => process.exit());
