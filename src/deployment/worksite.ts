import { looseId } from '../core/grants/party.ts';
import type { Loaded } from '../core/policy/compile.ts';
import { rulesOn } from '../core/policy/select.ts';
import type { Tool } from '../core/request/tool.ts';
import { Worksite } from '../resolve/workspace/worksite.ts';
import type { Config } from './config/checked.ts';

/** The project as one tool's calls find it. A file is secret if a rule denies these actors to read it, or if no rule can say. */
export function worksiteOf(
  config: Config,
  policy: Loaded | undefined,
  tool: Tool,
  actors: readonly string[] = [],
): Worksite {
  const named = { exact: actors, loose: actors.map(looseId) };
  return new Worksite(config.folder, config.privateFiles, (file) => {
    if (!policy || !('rulesFor' in policy)) return true;
    return rulesOn(policy, tool, named, 'read', file).some(({ stated }) => stated.effect === 'deny');
  });
}
