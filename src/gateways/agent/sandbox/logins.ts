/** A client refreshes its login in the sandbox, and the old token then stops working. So the new one goes back to the user's file. */
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { realPath } from '../../../resolve/paths.ts';
import { readContent } from '../../../util/files.ts';
import { readPlainFile } from './files.ts';

export class Logins {
  readonly #pairs: { readonly inner: string; readonly outer: string; text: string | undefined }[];

  constructor(paths: readonly string[], sourceOf: (path: string) => string, sandboxHome: string) {
    this.#pairs = paths.map((path) => {
      const text = readContent(sourceOf(path));
      return {
        inner: join(sandboxHome, path),
        outer: realPath(sourceOf(path)),
        text: typeof text === 'string' ? text : undefined,
      };
    });
  }

  /** It takes only the members that the user's file has already, so the agent cannot add one that names a program. */
  keep(): void {
    for (const pair of this.#pairs) {
      try {
        const text = readPlainFile(pair.inner);
        if (pair.text === undefined || text === pair.text || readContent(pair.outer) !== pair.text) continue;
        const [before, after] = [JSON.parse(pair.text), JSON.parse(text)];
        const kept = Object.fromEntries(Object.keys(before).map((key) => [key, after[key] ?? before[key]]));
        const next = Object.keys(after).every((key) => key in before) ? text : JSON.stringify(kept, null, 2);
        if (next === pair.text) continue;
        writeFileSync(`${pair.outer}.${process.pid}`, next, { mode: 0o600, flush: true });
        renameSync(`${pair.outer}.${process.pid}`, pair.outer);
        pair.text = next;
      } catch {
        // There is none, or the client is writing it.
      }
    }
  }
}
