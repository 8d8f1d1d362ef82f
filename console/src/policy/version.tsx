import type { ComponentProps } from 'react';
import type { Placing, PolicyView, Version } from '../../../src/server/views/contract.ts';
import { fullTime } from '../lib/format.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { Link, pathTo } from '../lib/router.tsx';
import { Select } from '../parts/dialog.tsx';
import { Text } from '../parts/text.tsx';

export const usePolicy = () => useRead<PolicyView>('/console/api/policy', { everyMs: SLOW_MS });

/** What the server knows a version by. */
export const keyOf = ({ number, digest }: Version): string => String(number ?? digest);

export const nameOf = ({ number, digest = '' }: Version): string =>
  number === undefined ? `Text ${digest.replace('sha256:', '').slice(0, 8)}` : `Version ${number}`;

export function roleOf(view: PolicyView, { number, digest }: Version): string | undefined {
  if (view.mode === 'plain') return digest === view.digest ? 'in force' : undefined;
  const serving = view.serving.find(({ version }) => version === number);
  const placed = serving ?? (view.shadow?.version === number ? view.shadow : undefined);
  return placed && `${serving ? 'in force' : 'in shadow'}${placed.problem ? ' but unusable' : ''}`;
}

/** Newest first, or undefined until they are known. The store may not have the text in force yet. */
export function useVersions(view: PolicyView): Version[] | undefined {
  const { data } = useRead<Version[]>('/console/api/policy/versions', { everyMs: 6 * SLOW_MS });
  if (view.mode === 'bundles' || view.digest === undefined) return data;
  return [{ digest: view.digest }, ...(data ?? []).filter(({ digest }) => digest !== view.digest)];
}

type Choosing = { view: PolicyView; versions: readonly Version[] } & ComponentProps<typeof Select>;

export function VersionSelect({ view, versions, children, ...select }: Choosing) {
  const dated = view.mode === 'plain' ? 'used' : 'signed';
  return (
    <Select {...select}>
      {children}
      {versions.map((each) => (
        <option key={keyOf(each)} value={keyOf(each)}>
          {[nameOf(each), roleOf(view, each) ?? (each.time && `${dated} ${fullTime(each.time)}`)]
            .filter(Boolean)
            .join(', ')}
        </option>
      ))}
    </Select>
  );
}

export const VersionLink = ({ version }: { version: number }) => (
  <Link to={pathTo('policy', undefined, { version: String(version) })}>Version {version}</Link>
);

export const RuleLink = ({ digest, rule }: { digest: string; rule: string }) => (
  <Link to={pathTo('policy', undefined, { digest, rule })}>
    <Text>{rule}</Text>
  </Link>
);

export const scopeOf = ({ tools, riskClasses }: Placing): string =>
  `${tools?.join(', ') ?? 'all tools'}${riskClasses ? ` of risk class ${riskClasses.join(', ')}` : ''}`;
