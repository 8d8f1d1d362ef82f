import { existsSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { accept } from '../../deployment/acceptance.ts';
import { loadConfig } from '../../deployment/config/config.ts';
import { ensureCodingGrant } from '../../engine/admin/coding-grants.ts';
import type { ClientName } from '../../gateways/agent/client.ts';
import { findConfig } from '../../util/project.ts';
import { withTenant } from '../command.ts';

export async function setUpToRun(
  named: string | undefined,
  _client: ClientName | undefined,
  { yes }: { yes?: boolean | undefined },
): Promise<string> {
  const file = resolve(named ?? findConfig('.') ?? 'procura.yaml');
  const isNew = !existsSync(file);
  if (isNew) {
    writeFileSync(file, 'coding_agent: true\nexplain: true\npolicy: policy.yaml\n');
    writeFileSync(resolve(file, '..', 'policy.yaml'), 'default: allow\nstarter: [agent]\nrules:\n');
  }
  const config = loadConfig(file);
  if (isNew || yes) {
    await withTenant(config, (tenant) => ensureCodingGrant(tenant));
    accept(config);
  }
  return file;
}
