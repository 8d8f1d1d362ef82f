import type { KeyObject } from 'node:crypto';
import { type Policy, toolSelectors } from '../core/policy/compile.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { type Bundle, type Opened, signBundle, unexpired } from '../engine/releases/bundle.ts';
import { bundleFor, ReleaseReader } from '../engine/releases/in-force.ts';
import { publicLine } from '../engine/releases/keys.ts';
import type { Operation } from '../ledger/books.ts';
import type { Change } from '../ledger/lifecycle.ts';
import {
  type Arrangement,
  keepBundle,
  NEWEST_BUNDLE,
  type Release,
  type ReleaseScope,
  release,
  rollBack,
} from '../ledger/release.ts';
import { ProcuraError, type Reason, refusal } from '../util/errors.ts';
import { digestOfText } from '../util/json.ts';
import { suggest } from '../util/text.ts';
import { formatInstant } from '../util/time.ts';
import { toolsOf } from './check/target.ts';
import { type Current, type Diff, diffPolicies, type Progress } from './diff.ts';
import type { Fixture } from './fixture.ts';
import { type ReleaseStatus, releaseStatusOf } from './status.ts';
import { loadResolversFor, type TestReport, testPolicy } from './test.ts';

const RISK_CLASSES = ['A1', 'A2', 'A3', 'A4', 'A5', 'A6', 'A7'];

interface SignOptions {
  readonly key: KeyObject;
  readonly fixtures: readonly Fixture[];
  /** The digests of diffs that were reviewed. */
  readonly acknowledged: readonly string[];
  readonly validForMs: number;
  /** Where each rule is written, for a server that does not have the file. */
  readonly places?: Readonly<Record<string, string>> | undefined;
  readonly onProgress?: Progress | undefined;
}

/** A signed bundle, or the reason for a refusal with the report that shows it. */
type Signing =
  | { readonly version: number; readonly policyDigest: string; readonly expiresAt: string; readonly diff: Diff }
  | { readonly refused: Reason; readonly tests?: TestReport; readonly diff?: Diff };

interface ReleaseOptions extends ReleaseScope {
  /** The default is the one that was signed last. */
  readonly version?: number | undefined;
  readonly shadow?: boolean | undefined;
}

export type Released = Arrangement & { readonly revision: number };

/** One tenant's signed policies. A method that throws a ProcuraError has changed nothing. */
export class Releases {
  readonly #tenant: Tenant;
  readonly #reader: ReleaseReader;

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
    this.#reader = new ReleaseReader(tenant);
  }

  /** What a candidate is compared with. An expired bundle counts, so that signing the same rules again changes nothing. */
  async current(): Promise<Current> {
    const inForce = await this.#reader.read();
    return {
      policies: inForce.serving.map(({ policyDigest, tools, riskClasses }) => ({ policyDigest, tools, riskClasses })),
      policyFor(tool) {
        const bundle = bundleFor(inForce, tool);
        return 'policy' in bundle ? bundle.policy : undefined;
      },
    };
  }

  /** Signs a policy that passes its fixtures and whose material changes were acknowledged. It decides nothing until it is released. */
  async sign(policy: Policy, options: SignOptions, change: Change): Promise<Signing> {
    const { key, fixtures, acknowledged, validForMs, places, onProgress } = options;
    const { config, store } = this.#tenant;
    const signer = publicLine(key);
    if (!this.#reader.keys.has(signer))
      throw refusal('POLICY_BUNDLE_UNTRUSTED', `no replica would accept the bundle: ${signer} is not in bundles.keys`);

    await loadResolversFor(fixtures, config);
    const tests = testPolicy(policy, fixtures, config, store.nowMs());
    if (tests.failed > 0 || tests.passed === 0) {
      const detail = tests.failed > 0 ? `${tests.failed} of the fixtures failed` : 'the policy has no fixtures';
      return { refused: { code: 'FIXTURES_FAILED', detail }, tests };
    }
    const diff = await diffPolicies(this.#tenant, await this.current(), policy, fixtures, onProgress);
    if (diff.material && !acknowledged.includes(diff.digest)) {
      const what = diff.changes.some(({ material }) => material)
        ? 'has material changes'
        : 'may change recorded calls that cannot be replayed';
      const detail = `the policy ${what}. Review them, then sign with --acknowledge ${diff.digest}`;
      return { refused: { code: 'CHANGE_NOT_ACKNOWLEDGED', detail }, diff };
    }

    const { release: last } = await this.#reader.read();
    const version = Math.max(await this.#newestVersion(), 'revision' in last ? last.highest : 0) + 1;
    const expiresAtMs = Math.ceil((store.nowMs() + validForMs) / 1000) * 1000;
    const jws = await signBundle({ tenant: config.tenant, version, expiresAtMs, policy }, key);
    const signed = { policyDigest: policy.digest, expiresAt: formatInstant(expiresAtMs) };
    const details = {
      ...signed,
      bundleDigest: digestOfText(jws),
      key: signer,
      diff: diff.digest,
      material: diff.material,
    };
    await this.#tenant.commit(keepBundle({ jws, places }, version, details, change));
    return { version, ...signed, diff };
  }

  async release({ version: named, shadow = false, ...given }: ReleaseOptions, change: Change): Promise<Released> {
    const scope = this.#checked(given);
    // This notes a release that was put back, so that the new one does not build on it.
    await this.#reader.read();
    const version = named ?? (await this.#newestVersion());
    if (version === 0) throw refusal('POLICY_BUNDLE_MISSING', 'no bundle has been signed. Run "procura policy sign".');
    const row = await this.#tenant.row('bundles', String(version));
    const { digest: bundleDigest, policy } = this.#usable(await this.#reader.open(version, row?.jws));
    const placement = { version, bundleDigest, policyDigest: policy.digest, ...scope };
    return this.#publish(release(placement, shadow, this.#reader.guard, change));
  }

  /** Restores what was in force before the latest release. With `revision`, only if that one is still the latest. */
  async rollBack(change: Change, revision?: number): Promise<Released> {
    const { release: last } = await this.#reader.read();
    if (!('revision' in last)) throw new ProcuraError(last);
    const [earlier] = last.earlier;
    // Going back to a bundle that has expired would refuse every call that it serves.
    for (const { bundle } of earlier ? (await this.#reader.bundlesOf(earlier)).serving : []) this.#usable(bundle);
    if (revision !== undefined && revision !== last.revision)
      throw refusal('RELEASE_NOT_ALLOWED', `the latest release is ${last.revision}, not ${revision}`);
    return this.#publish(rollBack(last.revision, this.#reader.guard, change));
  }

  async status(): Promise<ReleaseStatus> {
    return releaseStatusOf(this.#tenant, await this.#reader.read());
  }

  async #publish(operation: Operation<Release>): Promise<Released> {
    const published = await this.#tenant.commit(operation);
    this.#reader.guard.remember(published);
    const { revision, serving, shadow } = published;
    return { revision, serving, shadow };
  }

  async #newestVersion(): Promise<number> {
    const [newest] = await this.#tenant.rows(NEWEST_BUNDLE);
    return Number(newest?.id) || 0;
  }

  #usable(opened: Opened): Bundle {
    const bundle = unexpired(opened, this.#tenant.store.nowMs());
    if ('policy' in bundle) return bundle;
    throw new ProcuraError(bundle);
  }

  /** A mistyped scope would release nothing, and look as if it had. */
  #checked({ tools, riskClasses }: ReleaseScope): ReleaseScope {
    const declared = toolsOf(this.#tenant.config).flatMap(({ action }) => toolSelectors(action));
    const among = (given: readonly string[] | undefined, valid: readonly string[], what: string) => {
      const unknown = given?.length === 0 ? '' : given?.find((each) => !valid.includes(each));
      if (unknown === undefined) return given && [...new Set(given)].sort();
      throw refusal('ARGUMENTS_INVALID', `"${unknown}" is not ${what}. ${suggest(unknown, [...new Set(valid)])}`);
    };
    return {
      tools: among(tools, declared, 'a declared tool'),
      riskClasses: among(riskClasses, RISK_CLASSES, 'a risk class'),
    };
  }
}
