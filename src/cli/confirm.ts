import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { visibleLines, warn } from '../util/text.ts';
import { REFUSED, wantsJson } from './command.ts';
import { print } from './output.ts';

/** Asks on standard error. With no terminal to ask at, the answer is no. */
export async function confirmed(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  process.stderr.write(`${question} [y/N] `);
  const input = createInterface({ input: process.stdin });
  const { value = '' } = await input[Symbol.asyncIterator]().next();
  input.close();
  return /^\s*y(es)?\s*$/i.test(value);
}

/** Shows what a command will do, and asks unless `--yes` was given. */
export async function agreedTo(command: Command, preview: string): Promise<boolean> {
  if (wantsJson(command)) process.stderr.write(`${visibleLines(preview)}\n`);
  else await print(preview);
  if (command.opts().yes || (await confirmed('Go ahead?'))) return true;
  warn(
    process.stdin.isTTY
      ? 'nothing was changed'
      : 'nothing was changed, with no terminal to ask at.\nAdd --yes to go ahead.',
  );
  process.exitCode = REFUSED;
  return false;
}
