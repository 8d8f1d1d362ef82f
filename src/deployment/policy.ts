import { dirname } from 'node:path';
import { compilePolicy, type Loaded, type Policy } from '../core/policy/compile.ts';
import { hasGlob } from '../core/policy/glob.ts';
import { under } from '../core/policy/layers.ts';
import { isPathPattern, realPattern } from '../resolve/paths.ts';
import { getOrInsert } from '../util/cache.ts';
import { objectSource, type Source, textSource } from '../util/document.ts';
import { ProcuraError, type Reason } from '../util/errors.ts';
import { type Content, FollowedFile, whyUnreadable } from '../util/files.ts';
import { warn } from '../util/text.ts';
import { requireAccepted, requireAcceptedFile } from './acceptance.ts';
import type { Config } from './config/checked.ts';

export interface PolicySource {
  /**
   * A promise only while a change settles. Calls wait for that, and never run on the rules before it.
   * Where the policy depends on the tool, there is none without one.
   */
  current(tool?: { readonly action: string; readonly riskClass: string }): Loaded | Promise<Loaded>;
}

/** What a rule's resource stands for, if paths start at `folder`. A pattern behind a link applies under both names. */
export function spellingsOf(pattern: string, folder: string): string[] {
  const real = realPattern(pattern, folder, hasGlob);
  return isPathPattern(pattern) ? [real] : [pattern, real];
}

export const loadPolicy = (source: Source, folder: string): Policy =>
  compilePolicy(source, (pattern) => spellingsOf(pattern, folder));

/** Follows a policy file, or fixes a policy that the configuration holds itself. */
export function policySource(given: string | object, folder: string): PolicySource {
  if (typeof given !== 'string') {
    const policy = loadPolicy(objectSource(given, 'policy'), folder);
    return { current: () => policy };
  }
  return new FollowedFile(given, (content) => {
    const loaded = interpret(given, content);
    if (!('rulesFor' in loaded)) warn(`calls are refused until the policy is mended: ${loaded[0]?.detail}`);
    return loaded;
  });
}

/** The platform's policy together with the one that a tenant has brought, if it has. */
export function withTenantPolicy(platform: Policy, { tenantPolicy, services }: Config): Policy {
  const own = [...services.values()].flatMap(({ name, isBrought }) => (isBrought ? name : []));
  return tenantPolicy ? under(platform, tenantPolicy, own) : platform;
}

/** The same, as the platform's changes. */
export function tenantSource(platform: PolicySource, config: Config): PolicySource {
  if (!config.tenantPolicy) return platform;
  const made = new WeakMap<Policy, Policy>();
  const both = (loaded: Loaded): Loaded =>
    'rulesFor' in loaded ? getOrInsert(made, loaded, () => withTenantPolicy(loaded, config)) : loaded;
  return {
    current() {
      const loaded = platform.current();
      return loaded instanceof Promise ? loaded.then(both) : both(loaded);
    },
  };
}

/** Follows a coding agent's policy, which decides only while it and its configuration are accepted. */
export function acceptedPolicy(config: Config): PolicySource {
  const { policy: path, folder } = config;
  const file =
    typeof path === 'string'
      ? new FollowedFile(path, (text) => ({ path, text, loaded: interpret(path, text) }))
      : undefined;
  const inline = file ? undefined : loadPolicy(objectSource(path, 'policy'), folder);
  let accepted: Loaded | undefined;
  const checked = (read?: { path: string; text: Content; loaded: Loaded }): Loaded => {
    const loaded = read?.loaded ?? (inline as Loaded);
    if (loaded === accepted || !('rulesFor' in loaded)) return loaded;
    try {
      requireAccepted(config);
      if (read) requireAcceptedFile(config, { path: read.path, text: read.text as string });
      accepted = loaded;
      return loaded;
    } catch (error) {
      if (!(error instanceof ProcuraError)) throw error;
      // Step 6 compares what it was given with what is current.
      if (refused?.[0]?.detail !== error.reasons[0]?.detail) refused = error.reasons;
      return refused as Loaded;
    }
  };
  let refused: readonly Reason[] | undefined;
  return {
    current() {
      const read = file?.current();
      return read instanceof Promise ? read.then(checked) : checked(read);
    },
  };
}

function interpret(file: string, content: Content): Loaded {
  const code = 'POLICY_BUNDLE_INVALID';
  if (typeof content !== 'string')
    return [{ code: content.isMissing ? 'POLICY_BUNDLE_MISSING' : code, detail: content.why }];
  try {
    return loadPolicy(textSource(content, file, code), dirname(file));
  } catch (error) {
    return error instanceof ProcuraError ? error.reasons : [{ code, detail: whyUnreadable(file, error) }];
  }
}
