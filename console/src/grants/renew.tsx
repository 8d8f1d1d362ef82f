import { useState } from 'react';
import type { GrantRow, RenewalPreview } from '../../../src/server/views/contract.ts';
import { post, route } from '../lib/api.ts';
import { useTyped } from '../lib/clock.ts';
import { counted, span } from '../lib/format.ts';
import { SLOW_MS, useRead } from '../lib/queries.ts';
import { queryOf } from '../lib/router.tsx';
import { Choice, Confirm, type Entered, Input } from '../parts/dialog.tsx';
import { Instant } from '../parts/figures.tsx';
import { Field, Fields, Notice } from '../parts/layout.tsx';
import { Loading, Problem } from '../parts/loaded.tsx';
import { spelled } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';
import { Reason } from './blocks.tsx';

/** It renews until the very time that its preview shows. */
export function Renew({ grant, onClose }: { grant: GrantRow; onClose(): void }) {
  const [text, setText] = useState('');
  const [shorten, setShorten] = useState(false);
  const asked = useTyped(text);
  const path = route`/console/api/grants/${grant.id}/renewal` + queryOf({ for: asked });
  const { data, error } = useRead<RenewalPreview>(path, { everyMs: SLOW_MS });
  const preview = asked === text && !error ? data : undefined;

  async function renew(entered: Entered) {
    await post(route`/v1/grants/${grant.id}/renew`, { until: preview?.until, shorten, reason: entered('reason') });
    return preview?.shortens ? 'Grant shortened' : 'Grant renewed';
  }
  return (
    <Confirm
      title={`Renew ${spelled(grant.id)}`}
      action="Renew"
      isReady={preview !== undefined && (shorten || !preview.shortens)}
      change={renew}
      onClose={onClose}
    >
      <Input
        name="for"
        label="Valid for"
        hint="From now, such as 8h or 30d. If it is blank, for its first term again."
        onChange={({ target }) => {
          setText(target.value.trim());
          setShorten(false);
        }}
      />
      <div className="stack" aria-live="polite">
        {preview?.shortens && (
          <>
            <Notice tone="warn" title="This would shorten the grant">
              Ask for more time, or choose “Shorten it”.
            </Notice>
            <Choice
              type="checkbox"
              name="shorten"
              label="Shorten it"
              checked={shorten}
              onChange={({ target }) => setShorten(target.checked)}
            />
          </>
        )}
        {preview ? <Preview grant={grant} {...preview} /> : error ? <Problem error={error} /> : <Loading />}
      </div>
      <Reason />
    </Confirm>
  );
}

function Preview({
  grant,
  oldEnd,
  newEnd,
  following,
  staying,
  isPartial,
  approvals,
}: RenewalPreview & { grant: GrantRow }) {
  const gainMs = Date.parse(newEnd) - Date.parse(oldEnd);
  const [some, open] = [isPartial, approvals.isPartial].map((isSo) => (isSo ? 'At least ' : ''));
  return (
    <>
      {gainMs === 0 && (
        <Notice tone="info">
          Its end does not move.{grant.parent && ' It cannot outlast its parent, so you may have to renew that first.'}
        </Notice>
      )}
      <div className="rule">
        <Fields>
          <Field name="Old end">
            <Instant time={oldEnd} />
          </Field>
          <Field name="New end">
            <Instant time={newEnd} />
            {gainMs !== 0 && (
              <small>
                {span(Math.abs(gainMs))} {gainMs > 0 ? 'later' : 'sooner'}
              </small>
            )}
          </Field>
          <Field name="Descendants">
            {following.length + staying.length === 0 && !isPartial && 'None'}
            {following.length > 0 && (
              <div>
                {some}
                {counted(following.length, 'grant')} will follow it
                <Chips items={following} />
              </div>
            )}
            {staying.length > 0 && (
              <div>
                {some}
                {counted(staying.length, 'grant')} will keep an end of {staying.length === 1 ? 'its' : 'their'} own, and
                cannot outlast it
                <Chips items={staying} />
              </div>
            )}
          </Field>
          <Field name="Money">What is spent and held stays counted. No budget is refilled.</Field>
          <Field name="Approvals">
            {approvals.count > 0
              ? `${open}${counted(approvals.count, 'approval')} will stay: pending, approved or standing`
              : 'None is open. A renewal cancels none.'}
          </Field>
        </Fields>
      </div>
    </>
  );
}
