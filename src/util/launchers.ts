/** Guesses from its command line whether a server sees this machine's files. */
import { basename } from 'node:path';

const RUNNERS =
  /^(node|npx|npm|pnpm|pnpx|yarn|bunx?|deno|tsx|uvx?|pipx|python[\d.]*|py|go|cargo|dotnet|java|cmd|env|(ba|z)?sh)$/;
const SUBCOMMANDS = /^(run|exec|dlx|x|tool|\/c|\w+=.*)$/;
/** A runner's options that take a value, which is about the server's own code. */
const WITH_VALUE = /^(--(directory|project|prefix|from|with|python|package|import|require|cwd|dir)|-[Cpr])$/;
/** What these start has a file system of its own. */
const REMOTE = /^(docker|podman|nerdctl|ssh|wsl|kubectl|mcp-remote|mcp-proxy|supergateway)$/;

/** `@scope/name@1.2` and `/bin/name.exe` are both `name`. */
export const stemOf = (word: string): string =>
  basename(word).replace(/(?<=.)[@:].*|\.(exe|cmd|[cm]?[jt]s|py|jar)$/gi, '');

/** A command line from its program on, without the runner that starts it. */
export function programOf(words: readonly string[]): readonly string[] {
  const at = words.findIndex((word, index) => {
    const isOfRunner = word.startsWith('-') || SUBCOMMANDS.test(word) || WITH_VALUE.test(words[index - 1] ?? '');
    return !RUNNERS.test(stemOf(word)) && !(index > 0 && isOfRunner);
  });
  return words.slice(Math.max(at, 0));
}

/** Whether the server that a command line starts sees this machine's files. */
export const runsHere = (words: readonly string[]): boolean => !REMOTE.test(stemOf(programOf(words)[0] ?? ''));
