import type { Bundle, Placing } from '../../../src/server/views/contract.ts';
import { TimeLeft } from '../parts/figures.tsx';
import { Badge, Card, Field, Fields, Notice } from '../parts/layout.tsx';
import { Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { scopeOf, VersionLink } from './version.tsx';

const Unusable = ({ problem }: { problem?: string | undefined }) =>
  problem && (
    <Notice tone="bad">
      <Text>{problem}</Text>
    </Notice>
  );

export function Scope({ bundle }: { bundle: Bundle }) {
  return (
    <div className="section">
      <Unusable problem={bundle.problem} />
      <Fields>
        <Field name="Released for">
          <Text>{scopeOf(bundle)}</Text>
        </Field>
        <Field name="Applies to">
          <Chips items={bundle.serves} />
        </Field>
        <Field name="Signature">{bundle.expiresAt && <TimeLeft until={bundle.expiresAt} />}</Field>
        <Field name="Its rules">
          <VersionLink version={bundle.version} />
        </Field>
      </Fields>
    </div>
  );
}

export function BundleCard({ bundle }: { bundle: Bundle }) {
  const state = bundle.problem ? <Badge tone="bad">Refuses its calls</Badge> : <Badge tone="good">In force</Badge>;
  return (
    <Card title={`Version ${bundle.version}`} aside={state}>
      <Scope bundle={bundle} />
    </Card>
  );
}

interface Arranged {
  serving: readonly (Placing & { problem?: string | undefined })[];
  shadow?: Placing | undefined;
}

/** A release in a few lines. A call takes the first version whose scope it is in. */
export function Served({ serving, shadow }: Arranged) {
  return (
    <ul>
      {serving.map((each, at) => (
        <li key={`${each.version} ${scopeOf(each)}`}>
          <VersionLink version={each.version} /> for{' '}
          <Text>{at > 0 && at === serving.length - 1 ? 'all other tools' : scopeOf(each)}</Text>
          <Unusable problem={each.problem} />
        </li>
      ))}
      {serving.length === 0 && <li>Nothing is released, so every call is refused</li>}
      {shadow ? (
        <li>
          <VersionLink version={shadow.version} /> in shadow for <Text>{scopeOf(shadow)}</Text>
        </li>
      ) : (
        <li className="muted">No shadow</li>
      )}
    </ul>
  );
}
