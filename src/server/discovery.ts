import type { FastifyInstance } from 'fastify';
import { acceptedPrincipalTypes } from '../core/grants/root.ts';
import { AUTHORITY_SOURCES } from '../core/grants/statement.ts';
import type { Site } from './site.ts';

/** AADP's discovery document: what the statement of a grant may say here. It is the same for every tenant. */
export function addDiscovery(app: FastifyInstance, { config: { permitted } }: Site): void {
  const document = {
    aadp_version: '0.1',
    accepted_principal_types: acceptedPrincipalTypes(permitted),
    supported_authority_sources: AUTHORITY_SOURCES.filter(
      (source) => permitted.experimentalPrincipals || source !== 'experimental_ai_principal',
    ),
  };
  app.get('/.well-known/agiright-agent-authority.json', async () => document);
}
