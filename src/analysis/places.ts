/** Where a rule is written. */
import { dirname, relative, resolve } from 'node:path';
import type { Policy } from '../core/policy/compile.ts';
import type { Config } from '../deployment/config/config.ts';
import { loadPolicy } from '../deployment/policy.ts';
import type { Tenant } from '../deployment/tenant.ts';
import { readRecords } from '../evidence/log.ts';
import { boundedCache, getOrInsert } from '../util/cache.ts';
import { type Source, textSource } from '../util/document.ts';
import { readText } from '../util/files.ts';

interface Written {
  readonly name: string;
  readonly digest: string;
  readonly place: string;
}

export interface Place {
  /** Such as `policy.yaml:12`, from the configuration's folder. */
  readonly at: string;
  /** `changed`: the rule of that name is there now, and says something else. `signed`: it was there when it was signed. */
  readonly is: 'same' | 'changed' | 'signed';
}

/** By a file's name and text. */
const files = boundedCache<readonly Written[]>(4);

const writtenIn = ({ rules }: Policy, { locate }: Pick<Source, 'locate'>): Written[] =>
  rules.map(({ stated: { name }, digest, index, isShipped }) => ({
    ...{ name, digest },
    place: isShipped ? `${locate(['starter'])} (a starter rule)` : locate(['rules', index]),
  }));

/** The rules of a policy file, or of the configuration's own. */
function rulesWritten({ policy, folder, locate }: Config, file = policy): readonly Written[] {
  if (typeof file !== 'string') {
    const source: Source = { value: file, locate: (path) => locate(['policy', ...path]).replace(`${folder}/`, '') };
    return writtenIn(loadPolicy(source, folder), source);
  }
  const [name, text] = [relative(folder, file), readText(file)];
  return getOrInsert(files, `${file}\0${name}\0${text}`, () => {
    const source = textSource(text, name, 'POLICY_BUNDLE_INVALID');
    return writtenIn(loadPolicy(source, dirname(file)), source);
  });
}

export const placesToSign = (config: Config, file?: string): Record<string, string> =>
  Object.fromEntries(rulesWritten(config, file && resolve(file)).map(({ name, place }) => [name, place]));

/** A server with signed bundles need have no policy file, and one that is being edited may not load. */
function writtenNow(config: Config): readonly Written[] {
  const locate = ([, index]: readonly PropertyKey[]) => `rule ${Number(index ?? 0) + 1} of the tenant's own policy`;
  const brought = config.tenantPolicy ? writtenIn(config.tenantPolicy, { locate }) : [];
  try {
    return [...rulesWritten(config), ...brought];
  } catch {
    return brought;
  }
}

async function signedPlaces(tenant: Tenant, policyDigest: string | null | undefined) {
  if (!tenant.config.bundleKeys) return undefined;
  for await (const record of readRecords(tenant, { types: ['policy.signed'], backwards: true }))
    if (record.policyDigest === policyDigest) return (await tenant.row('bundles', String(record.version)))?.places;
  return undefined;
}

/** Gives the place of a rule of that policy, if it has one. The file as it is now comes first, since that is what one edits. */
export async function placesOf(tenant: Tenant, policyDigest: string | null | undefined) {
  const [written, signed = {}] = [writtenNow(tenant.config), await signedPlaces(tenant, policyDigest)];
  return ({ name, digest }: Pick<Written, 'name' | 'digest'>): Place | undefined => {
    const same = written.find((each) => each.digest === digest);
    if (same) return { at: same.place, is: 'same' };
    if (Object.hasOwn(signed, name)) return { at: signed[name] as string, is: 'signed' };
    const changed = written.find((each) => each.name === name);
    return changed && { at: changed.place, is: 'changed' };
  };
}
