/** Procura's own command line. An agent may ask it about the rules, and nothing more. */

import { mentions } from '../files.ts';
import type { Program, Programs } from '../invocation.ts';

export const procura: Program = (call) => {
  const { operands, flags } = call.options({ stops: true });
  const words = operands.filter((word) => !word.startsWith('-'));
  const last = call.args.at(-1) ?? '';
  const wantsHelp = /^(--help|-h)$/.test(last) && call.args.length === words.length + 1 && words[0] !== 'run';
  if (operands.length === 0 || wantsHelp || (flags.length === 0 && operands[0] === 'help')) return;
  if (flags.length > 0 || !/^(check|explain)$/.test(operands[0] as string))
    call.forbid("is an operator's command of Procura");
  else mentions(call, call.args);
};

/** Whether a script is Procura's, by its path with links followed. */
export const isProcura = (path: string): boolean => /(^|\/)procura(\/dist\/cli\/main\.js)?$/.test(path);

export const PROCURA: Programs = { procura };
