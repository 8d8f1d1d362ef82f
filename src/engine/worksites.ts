import type { Loaded } from '../core/policy/compile.ts';
import type { Tool } from '../core/request/tool.ts';
import type { Config } from '../deployment/config/config.ts';
import type { PolicySource } from '../deployment/policy.ts';
import { worksiteOf } from '../deployment/worksite.ts';
import type { Worksite } from '../resolve/workspace/worksite.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';

/** The project under the policy in force. A search for its secrets is slow the first time, so each is kept. */
export class Worksites {
  readonly #config: Config;
  readonly #source: PolicySource;
  readonly #known = boundedCache<Worksite>(100);
  #policy: Loaded | undefined;

  constructor(config: Config, source: PolicySource) {
    this.#config = config;
    this.#source = source;
  }

  of(tool: Tool, actors: readonly string[] = []): Worksite {
    // Only a command asks which files are secret. Step 1 cannot wait, so while a policy is on its way, all are.
    const current = tool.resources.some(({ kind }) => kind === 'command' || kind === 'git')
      ? this.#source.current(tool)
      : null;
    const policy = current instanceof Promise ? undefined : current;
    if (policy === null) return getOrInsert(this.#known, '', () => worksiteOf(this.#config, undefined, tool));
    if (policy !== this.#policy) this.#known.clear();
    this.#policy = policy;
    return getOrInsert(this.#known, [tool.action, ...actors].join('\n'), () =>
      worksiteOf(this.#config, policy, tool, actors),
    );
  }

  /** What a sandbox would hide, for a call that is only supposed to be in one. */
  hiddenFrom(tool: Tool, actors: readonly string[] | undefined): (path: string) => boolean {
    return (path) => this.of(tool, actors).isSecret(path);
  }
}
