/** Redirections. Each is an effect of its own, so that an exception for a program does not cover where its output goes. */
import type { Redirection } from 'unbash';
import { append, read, replace, write } from './files.ts';
import type { Input, Invocation } from './invocation.ts';
import type { Expander } from './words.ts';

export interface Redirects {
  readonly input: Input | undefined;
  /** The standard output goes to a file. */
  readonly isDiverted: boolean;
  /** A file may fail to open, and then the command does not run. */
  readonly mayFail: boolean;
  /** Reports the files that are written, once it is known what the command prints. */
  finish(output: string | undefined): void;
}

export function redirectsOf(
  redirects: readonly Redirection[],
  expander: Expander,
  callOf: (words: readonly string[]) => Invocation,
): Redirects {
  let input: Input | undefined;
  const targets: { word: string; operator: string; isOutput: boolean }[] = [];
  for (const redirect of redirects) {
    const { descriptor, operator } = redirect;
    const stream = descriptor && (descriptor.type === 'FileDescriptor' ? descriptor.value : -1);
    if (redirect.type !== 'Redirect') {
      const text =
        redirect.type === 'HereDoc'
          ? expander.document(redirect)
          : `${redirect.target ? expander.text(redirect.target) : ''}\n`;
      if (!stream) input = { from: 'document', text };
      continue;
    }
    for (const word of redirect.target ? expander.fields(redirect.target) : []) {
      if (operator.endsWith('&') && /^(\d+-?|-)$/.test(word)) continue;
      if (operator.startsWith('<')) read(callOf([operator, word]), word);
      if (operator.startsWith('<') && !stream) input = { from: 'file', text: word };
      if (operator.includes('>')) targets.push({ word, operator, isOutput: operator !== '<>' && (stream ?? 1) === 1 });
    }
  }
  return {
    input,
    isDiverted: targets.some(({ isOutput }) => isOutput),
    mayFail: redirects.some(
      (each) => each.type === 'Redirect' && !/^(\/dev\/null|[12])$/.test(each.target?.text ?? ''),
    ),
    finish(output) {
      for (const { word, operator, isOutput } of targets) {
        const call = callOf([operator, word]);
        const content = isOutput ? output : undefined;
        if (operator.endsWith('>>')) append(call, word);
        // To write a file anew is to edit it, but to write nothing is to destroy it.
        else if (content?.trim() === '') replace(call, word, content);
        else write(call, word, content);
      }
    },
  };
}
