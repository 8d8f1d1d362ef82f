import { requireAccepted } from '../../../deployment/acceptance.ts';
import { loadConfig } from '../../../deployment/config/config.ts';
import { ProcuraError } from '../../../util/errors.ts';
import type { Session } from '../session.ts';

/** The first login drafts a service's tools, which a gateway that started before it must take over. */
export function adoptDrafts({ engine: { config }, service, upstream }: Session): void {
  if (!upstream.account || service.tools.size > 0 || !config.file) return;
  try {
    const now = loadConfig(config.file.path, config.tenant);
    const drafted = now.services.get(service.name);
    if (!drafted?.tools.size || drafted.url !== service.url) return;
    requireAccepted(now);
    Object.assign(service, { tools: drafted.tools, profiled: drafted.profiled });
  } catch (error) {
    // The tools stay undeclared, and "procura check" says what is wrong with the file.
    if (!(error instanceof ProcuraError)) throw error;
  }
}
