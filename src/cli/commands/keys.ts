import type { Command } from 'commander';
import { sharedKeys } from '../../engine/admin/operator.ts';
import { act, namedTenant } from '../command.ts';
import { evidenceOf } from './evidence.ts';
import { credentialsOf } from './identity.ts';
import { addSecretKey } from './secret-key.ts';
import { addVerify } from './verify.ts';

export function addKeys(program: Command): void {
  const keys = program.command('keys').description('manage the signing keys and the secret key');
  addSecretKey(keys.command('secret').description('rotate the key that encrypts what is stored'));
  const printing = keys.command('public').description('print the JWK Set that verifies disclosures and receipts');
  act(printing, async ({ signers }) => {
    const json = { keys: await signers.evidence.jwks() };
    return { json, text: () => JSON.stringify(json) };
  });

  addVerify(keys);

  const rotate = keys
    .command('rotate')
    .description('sign tokens with a new key, in every tenant')
    .option('--evidence', 'rotate the key of evidence, disclosures and receipts instead')
    .option('--revoke', 'stop accepting the earlier keys at once');
  act<{ revoke?: boolean; evidence?: boolean }>(rotate, async (tenant, _, { revoke = false, evidence }) => {
    if (namedTenant(rotate) !== undefined) throw sharedKeys('Leave out --tenant');
    if (evidence) {
      const key = await (await evidenceOf(tenant)).rotateKey({ revoke });
      const earlier = revoke ? 'no longer sign' : 'verify new exports too';
      return { json: { key }, text: () => `Evidence is now signed with this key. Earlier keys ${earlier}.\n${key}` };
    }
    const kid = await (await credentialsOf(tenant)).rotateTokenKey(revoke);
    return {
      json: { kid },
      text: () =>
        `Every tenant's tokens are now signed with ${kid}. Earlier ones ${revoke ? 'are refused' : 'work for an hour at most'}.`,
    };
  });
}
