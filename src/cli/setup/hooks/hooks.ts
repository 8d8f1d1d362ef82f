/** How a client is told to call Procura's hook. */
import type { Surroundings } from '../../../gateways/agent/client.ts';

export interface HookFile {
  /** From the project's folder. */
  readonly path: string;
  /** The file's text with the hooks in it, and all else as it was. `text` is undefined for a new file. It is safe to repeat. */
  install(text: string | undefined): string;
  /** The same without them. Undefined if nothing else is left in it. */
  remove(text: string): string | undefined;
}

export interface Hooks {
  readonly files: readonly HookFile[];
  /** What the person must still do or know before the client calls them outside `procura run`, such as trusting them. */
  obstacles(where: Surroundings): string[];
}
