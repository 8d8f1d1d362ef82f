/** A server that needs a login is declared without tools, so that it is guarded at once. The first login drafts them. */
import { existsSync } from 'node:fs';
import { VERBS } from '../../core/grants/verbs.ts';
import { accept, unaccepted } from '../../deployment/acceptance.ts';
import type { Config, Service } from '../../deployment/config/config.ts';
import { isProtected } from '../../deployment/config/serve.ts';
import { lacksAccount } from '../../gateways/mcp/oauth/stand-in.ts';
import type { Target } from '../../gateways/mcp/oauth/target.ts';
import { invalid } from './files.ts';
import { type Launch, withVariables } from './launch.ts';
import type { Declared, Project } from './project.ts';
import { draftServer } from './server.ts';
import { URLS } from './starter.ts';
import type { DraftedService } from './tool.ts';

const TOKEN_VARIABLE = 'PROCURA_ACCESS_TOKEN';

/** A grant can never be widened, so this one covers whatever tools the server turns out to have. */
export function awaitingLogin(name: string, launch: Launch, error: unknown): DraftedService {
  if (!lacksAccount(error)) throw error;
  if (!isProtected(withVariables(launch, launch.variables).url ?? ''))
    throw invalid('it needs a login, and plain http would show the token to the network');
  const { cwd, variables, oauth, ...settings } = launch;
  return {
    name,
    settings: { ...settings, oauth: oauth ?? true },
    tools: [],
    folders: [],
    extra: { resources: URLS, verbs: VERBS },
    warnings: [],
  };
}

/** Reads the tools with a new token, and declares them. */
export async function draftTools(project: Project, { service, url }: Target, token: string): Promise<Declared> {
  const { name, headers, transport, tls } = service;
  const launch = {
    ...{ url, transport, tls },
    headers: { ...headers, Authorization: `Bearer \${${TOKEN_VARIABLE}}` },
    cwd: project.root,
    variables: { [TOKEN_VARIABLE]: token },
  };
  const draft = await draftServer(name, launch, project);
  const before = project.config as Config;
  // What else has changed since the person accepted the set-up must still be shown to them.
  const isAccepted = before.hasCodingAgent && unaccepted(before).length === 0;
  const hasGrantFile = existsSync(project.grantFile(name));
  const declared = project.addTools(draft, hasGrantFile);
  if (isAccepted) accept(project.config as Config);
  const uncovered = hasGrantFile ? [...new Set(draft.extra.resources)].filter((each) => !URLS.includes(each)) : [];
  if (uncovered.length > 0)
    declared.warnings.push(`${name} has resources at ${uncovered.join(' and ')}. To read them, it needs a new grant.`);
  return declared;
}

/** Whether a service's tools are still to be drafted. */
export const isUndrafted = ({ tools }: Service): boolean => tools.size === 0;
