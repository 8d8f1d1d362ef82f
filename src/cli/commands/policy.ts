import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { Tenant } from '../../deployment/tenant.ts';
import { changeOf } from '../../engine/admin/operator.ts';
import { ProcuraError, refusal } from '../../util/errors.ts';
import {
  act,
  configOf,
  durationFlag,
  listed,
  REFUSED,
  type Result,
  repeated,
  sharedOf,
  show,
  withReason,
  withTenant,
} from '../command.ts';
import { describeDiff, describeRelease, describeStatus, describeTests, progressBar } from '../print/policy.ts';
import { addSuggest } from './policy-suggest.ts';

export function addPolicy(program: Command): void {
  const policy = program.command('policy').description('test, compare, sign and release policies');
  for (const add of [addTest, addDiff, addSuggest, addKeygen, addSign, addRelease, addRollback, addStatus]) add(policy);
}

const releasesOf = async (tenant: Tenant) => new (await import('../../analysis/releases.ts')).Releases(tenant);

const withCandidate = (command: Command): Command =>
  command
    .argument('[policy]', "the candidate's file (default: the configuration's policy)")
    .option('--fixtures <path>', 'a file or a folder (default: policy.test.yaml beside policy.yaml)', repeated);

function wholeNumber(what: string, text: string | undefined): number | undefined {
  if (text === undefined || /^[1-9]\d{0,14}$/.test(text)) return text === undefined ? undefined : Number(text);
  throw refusal('ARGUMENTS_INVALID', `${what} must be a whole number above 0`);
}

function addTest(policy: Command): void {
  const command = withCandidate(
    policy.command('test').description('run fixtures, and name the rules that none reaches'),
  )
    .option('--save <decision>', 'first add a recorded decision to the fixtures')
    .option('--name <name>', "the saved fixture's name (default: the decision's id)");
  command.action(async (file: string | undefined, options: { fixtures?: string[]; save?: string; name?: string }) => {
    const config = await configOf(command);
    const { defaultFixtures, fixturesFor, readPolicy } = await import('../../analysis/fixture.ts');
    const { loadResolversFor, testPolicy } = await import('../../analysis/test.ts');
    const { fixtures: paths = [defaultFixtures(config)], save, name } = options;
    if (save !== undefined) {
      const { saveFixture } = await import('../../analysis/save.ts');
      await withTenant(config, (tenant) => saveFixture(tenant, save, paths[0] as string, name));
    }
    if (!options.fixtures && !existsSync(paths[0] as string)) {
      throw refusal(
        'CONFIGURATION_INVALID',
        `${paths[0]}: no such file\nWrite fixtures there, or begin with a call from "procura log": procura policy test --save DECISION`,
      );
    }
    const [policy, fixtures] = [readPolicy(config, file), fixturesFor(config, paths)];
    await loadResolversFor(fixtures, config);
    const report = testPolicy(policy, fixtures, config, Date.now());
    await show(command, { json: report, text: () => describeTests(report), exitCode: report.failed > 0 ? REFUSED : 0 });
  });
}

function addDiff(policy: Command): void {
  const command = policy
    .command('diff')
    .description('show what a candidate would change, for fixtures and recorded calls');
  act<{ fixtures?: string[] }>(withCandidate(command), async (tenant, [file], options) => {
    const { config } = tenant;
    const { fixturesFor, readPolicy } = await import('../../analysis/fixture.ts');
    const { diffPolicies } = await import('../../analysis/diff.ts');
    if (!config.bundleKeys && file === undefined)
      throw refusal('ARGUMENTS_INVALID', "the configuration's policy is the one in force. Name the candidate's file.");
    const plain = config.bundleKeys ? undefined : readPolicy(config);
    const current = plain
      ? { policies: [{ policyDigest: plain.digest }], policyFor: () => plain }
      : await (await releasesOf(tenant)).current();
    const fixtures = fixturesFor(config, options.fixtures);
    const diff = await diffPolicies(tenant, current, readPolicy(config, file), fixtures, progressBar());
    return { json: diff, text: () => describeDiff(diff) };
  });
}

function addKeygen(policy: Command): void {
  const command = policy
    .command('keygen')
    .description('write a new signing key, and print its public half for bundles.keys')
    .argument('<file>', 'where the private key goes; keep it off the replicas');
  command.action(async (file: string) => {
    const publicKey = (await import('../../engine/releases/keys.ts')).createSigningKey(file);
    await show(command, { json: { publicKey }, text: () => publicKey });
  });
}

interface SignFlags {
  key: string;
  fixtures?: string[];
  acknowledge?: string[];
  for: string;
  reason?: string;
}

function addSign(policy: Command): void {
  const command = withCandidate(policy.command('sign').description('sign the candidate as the next bundle'))
    .requiredOption('--key <file>', 'the signing key')
    .option('--acknowledge <digest>', 'the digest of a diff that you have reviewed', listed)
    .option('--for <duration>', 'how long the bundle is valid', '90d');
  actOnTenants<SignFlags>(withReason(command), async (tenant, [file], flags) => {
    const releases = await releasesOf(tenant);
    const { fixturesFor, readPolicy } = await import('../../analysis/fixture.ts');
    const { readSigningKey } = await import('../../engine/releases/keys.ts');
    const { placesToSign } = await import('../../analysis/places.ts');
    const candidate = readPolicy(tenant.config, file);
    const options = {
      places: placesToSign(tenant.config, file),
      key: readSigningKey(flags.key),
      fixtures: fixturesFor(tenant.config, flags.fixtures),
      acknowledged: flags.acknowledge ?? [],
      validForMs: durationFlag('--for', flags.for),
      onProgress: progressBar(),
    };
    const signing = await releases.sign(candidate, options, changeOf({ reason: flags.reason }));
    if ('version' in signing) {
      const { version, expiresAt, diff } = signing;
      return {
        json: signing,
        text: () => `${describeDiff(diff)}\n\nSigned version ${version}. It expires ${expiresAt}.`,
      };
    }
    const { refused, tests, diff } = signing;
    const text = () => (tests ? describeTests(tests) : diff ? describeDiff(diff) : '');
    return refusedBy(new ProcuraError([refused]), { json: { tests, diff }, text });
  });
}

interface ReleaseFlags {
  tool?: string[];
  risk?: string[];
  shadow?: boolean;
  reason?: string;
}

function addRelease(policy: Command): void {
  const command = policy
    .command('release')
    .description('put a signed bundle in force')
    .argument('[version]', 'the bundle (default: the one that was signed last)')
    .option('--tool <tools>', 'only for these, as service/tool or service/*', listed)
    .option('--risk <classes>', 'only for these risk classes, such as A1,A2', listed)
    .option('--shadow', 'compare it with the policy in force, and let it decide nothing');
  actOnTenants<ReleaseFlags>(withReason(command), async (tenant, [version], { tool, risk, shadow, reason }) => {
    const options = { version: wholeNumber('the version', version), tools: tool, riskClasses: risk, shadow };
    const released = await (await releasesOf(tenant)).release(options, changeOf({ reason }));
    return { json: released, text: () => describeRelease(released) };
  });
}

function addRollback(policy: Command): void {
  const command = policy
    .command('rollback')
    .description('restore what was in force before the latest release, as a new release')
    .option('--from <release>', 'only if this release is still the latest');
  act<{ from?: string; reason?: string }>(withReason(command), async (tenant, _, { from, reason }) => {
    const released = await (await releasesOf(tenant)).rollBack(changeOf({ reason }), wholeNumber('--from', from));
    return { json: released, text: () => describeRelease(released) };
  });
}

function addStatus(policy: Command): void {
  const command = policy.command('status').description('show what is released where, and how calls have fared since');
  act(command, async (tenant) => {
    const status = await (await releasesOf(tenant)).status();
    const refusesCalls = status.problem || status.serving.some(({ problem }) => problem);
    return { json: status, text: () => describeStatus(status), exitCode: refusesCalls ? REFUSED : 0 };
  });
}

/** Like `act`, with `--all-tenants`. Each tenant stands alone: a refusal for one stops no other. */
function actOnTenants<Options>(
  command: Command,
  work: (tenant: Tenant, args: (string | undefined)[], options: Options) => Promise<Result>,
): void {
  command.option('--all-tenants', 'for every tenant').action(async () => {
    const { allTenants: isForAll, tenant: named } = command.optsWithGlobals();
    const run = (tenant: Tenant) => work(tenant, command.processedArgs, command.opts() as Options);
    if (!isForAll) return show(command, await withTenant(await configOf(command), run));
    if (named !== undefined) throw refusal('ARGUMENTS_INVALID', 'give --tenant or --all-tenants, not both');

    const shared = await sharedOf(command);
    const { Register } = await import('../../deployment/register.ts');
    const { Tenant } = await import('../../deployment/tenant.ts');
    const results: [name: string, result: Result][] = [];
    await withTenant(shared, async (deployment) => {
      const register = await new Register(shared, deployment).read();
      for (const name of register.names()) {
        try {
          results.push([name, await run(new Tenant(await register.configOf(name), deployment))]);
        } catch (error) {
          if (!(error instanceof ProcuraError)) throw error;
          results.push([name, refusedBy(error)]);
        }
      }
    });
    await show(command, {
      json: results.map(([tenant, { json }]) => ({ tenant, ...(json as object) })),
      text: async () =>
        (await Promise.all(results.map(async ([name, { text }]) => `Tenant ${name}\n${await text()}`))).join('\n\n'),
      exitCode: results.some(([, { exitCode }]) => exitCode) ? REFUSED : 0,
    });
  });
}

/** A refusal as a result, after the report that shows its cause. */
const refusedBy = ({ reasonCodes, message }: ProcuraError, report?: Result): Result => ({
  json: { reasonCodes, message, ...(report?.json as object) },
  text: async () => `${report ? `${await report.text()}\n\n` : ''}Refused (${reasonCodes.join(', ')}): ${message}`,
  exitCode: REFUSED,
});
