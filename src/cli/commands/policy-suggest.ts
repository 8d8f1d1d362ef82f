import { basename, dirname } from 'node:path';
import type { Command } from 'commander';
import type { PassedOver, Suggestion } from '../../analysis/suggest/suggest.ts';
import type { Tenant } from '../../deployment/tenant.ts';
import { refusal } from '../../util/errors.ts';
import { act, type Result, sharedOf } from '../command.ts';
import { table } from '../output.ts';
import { describeDiff, paragraphs, progressBar } from '../print/policy.ts';

interface Flags {
  since?: string;
  write?: boolean;
}

export function addSuggest(policy: Command): void {
  const command = policy
    .command('suggest')
    .description('draft narrow exceptions from the requests that were approved')
    .option('--since <time>', 'from this time, this date in UTC, or this long ago, such as 7d')
    .option('--write', "add them to the policy's file");
  act<Flags>(command, async (tenant, _, flags) => {
    const { tenant: name, ownTenant, policy } = tenant.config;
    if (flags.write && name !== ownTenant && policy === (await sharedOf(command)).policy)
      throw refusal(
        'ARGUMENTS_INVALID',
        `${name} shares its policy, so these exceptions would hold for other tenants too.\nGive it a policy of its own, or leave out --write.`,
      );
    return suggest(tenant, flags);
  });
}

const FURTHER_WORDS =
  "A rule's command may have further words, such as another branch, while it does the same to the same resources.";

const howOften = ({ approved, claimed }: Suggestion): string =>
  [approved > 0 && `approved: ${approved}`, claimed > 0 && `claimed by the client, unverified: ${claimed}`]
    .filter(Boolean)
    .join('; ');

const describePassedOver = (passedOver: readonly PassedOver[]): string =>
  table(
    ['NO RULE, BECAUSE', 'REQUESTS', 'EXAMPLE'],
    passedOver.map(({ why, requests, example }) => [why, String(requests), example]),
    '',
  );

async function suggest(tenant: Tenant, { since, write = false }: Flags): Promise<Result> {
  const { config } = tenant;
  const file = config.policy;
  if (typeof file !== 'string') {
    const fix = 'Move the rules to policy.yaml, and write "policy: policy.yaml" in the configuration.';
    throw refusal('CONFIGURATION_INVALID', `the policy has no file to add rules to.\n${fix}`);
  }
  const { createTwoFilesPatch } = await import('diff');
  const { diffPolicies } = await import('../../analysis/diff.ts');
  const { fixturesFor } = await import('../../analysis/fixture.ts');
  const { suggestExceptions } = await import('../../analysis/suggest/suggest.ts');
  const { requireAcceptedFile } = await import('../../deployment/acceptance.ts');
  const { loadPolicy } = await import('../../deployment/policy.ts');
  const { momentOf } = await import('../../evidence/filter.ts');
  const { textSource } = await import('../../util/document.ts');
  const { readExact, writeWhole } = await import('../setup/files.ts');
  const { append, comment, inline } = await import('../../util/yaml.ts');

  const before = readExact(file);
  // Once it was written here, a policy that a pull brought would pass for the person's own.
  if (config.hasCodingAgent) requireAcceptedFile(config, { path: file, text: before });
  const load = (text: string) => loadPolicy(textSource(text, file, 'POLICY_BUNDLE_INVALID'), dirname(file));
  const current = load(before);
  const found = await suggestExceptions(tenant, current, dirname(file), momentOf('since', since, tenant.store.nowMs()));
  if (found.suggestions.length === 0) {
    const json = { ...found, patch: '', diff: null, written: false };
    return { json, text: () => paragraphs(describePassedOver(found.passedOver), 'Nothing to suggest.') };
  }

  const lines = found.suggestions.map((each) => `- ${inline(each.rule)} ${comment(howOften(each))}`);
  const after = append(file, before, ['rules'], lines);
  const name = basename(file);
  const patch = createTwoFilesPatch(name, name, before, after, undefined, undefined, {
    context: 2,
    stripTrailingCr: true,
  }).replace(/^(Index: .*\n)?=+\n/, '');
  const inForce = { policies: [{ policyDigest: current.digest }], policyFor: () => current };
  const diff = await diffPolicies(tenant, inForce, load(after), fixturesFor(config), progressBar());
  if (write) {
    if (readExact(file) !== before)
      throw refusal('CONFIGURATION_INVALID', `${file} has changed meanwhile.\nTry again.`);
    writeWhole(file, after);
  }
  const next = config.bundleKeys ? ' It decides nothing until it is signed and released.' : '';
  return {
    json: { ...found, patch, diff, written: write },
    text: () =>
      paragraphs(
        patch.trimEnd(),
        found.suggestions.some(({ rule }) => rule.commands) && FURTHER_WORDS,
        describeDiff(diff),
        describePassedOver(found.passedOver),
        write ? `Wrote ${name}.${next}` : 'Nothing was changed. Copy the lines that you want, or add all with --write.',
      ),
  };
}
