import { useState } from 'react';
import type { HoldItem, HoldRow } from '../../../src/server/views/contract.ts';
import { post, route } from '../lib/api.ts';
import { counted } from '../lib/format.ts';
import { Button } from '../parts/button.tsx';
import { Choice, Confirm, type Entered, Lines } from '../parts/dialog.tsx';
import { Amounts, Instant, Money } from '../parts/figures.tsx';
import { Field, Fields, Notice } from '../parts/layout.tsx';
import { Resources } from '../parts/subject.tsx';
import { Text } from '../parts/text.tsx';
import { Chips } from '../parts/value.tsx';

const ANSWERS = [
  {
    verb: 'commit',
    label: 'It took effect',
    hint: 'Commit: the money counts as spent, and the call cannot be repeated.',
    ofRefund: 'Commit: the money goes back to the budget that paid it.',
  },
  {
    verb: 'release',
    label: 'It had no effect',
    hint: 'Release: the money is free again, and the agent may repeat the call.',
    ofRefund: 'Release: the payment still counts, and the agent may repeat the refund.',
  },
] as const;

type Verb = (typeof ANSWERS)[number]['verb'];

/** By its business key, or else by what it touches. One of several has its amount too. */
export function HeldItem({ hold, item: { key, resources, money } }: { hold: HoldRow; item: HoldItem }) {
  const name = key.length > 0 ? <Chips items={key} /> : <Resources uris={resources} />;
  return (
    <span className="marks">
      {hold.isErased ? <i>Erased</i> : name} {money && hold.items.length > 1 && <Money {...money} />}
    </span>
  );
}

export function Reconcile({ hold, onClose }: { hold: HoldRow; onClose(): void }) {
  const { items, holdId, refunds } = hold;
  const [first] = items as [HoldItem];
  const isBatch = items.length > 1;
  const [verbs, setVerbs] = useState<readonly (Verb | undefined)[]>(items.map(() => undefined));

  async function reconcile(entered: Entered) {
    const reason = entered('reason') ?? '';
    const except = verbs.flatMap((verb, at) => (verb === 'release' ? at + 1 : []));
    if (except.length === items.length)
      return post(route`/v1/holds/${holdId}/release`, { reason }).then(() => 'Hold released');
    await post(route`/v1/holds/${holdId}/commit`, { reason, except });
    const parts = `${counted(items.length - except.length, 'item')} committed, and ${except.length} released`;
    return except.length > 0 ? parts : 'Hold committed';
  }

  const choices = (at: number) =>
    ANSWERS.map(({ verb, label, hint, ofRefund }) => (
      <Choice
        key={verb}
        type="radio"
        name={`item-${at}`}
        required
        checked={verbs[at] === verb}
        onChange={() => setVerbs(verbs.with(at, verb))}
        label={label}
        hint={isBatch ? undefined : refunds ? ofRefund : hint}
      />
    ));

  return (
    <Confirm title="Reconcile this hold" action="Reconcile" change={reconcile} onClose={onClose}>
      {hold.cause === 'pending' && (
        <Notice tone="warn" title="Its provider has it as pending">
          It may yet go either way. Reconcile it only if the provider shows how it ended.
        </Notice>
      )}
      <Fields>
        <Field name="Call">
          <Text>{hold.tool}</Text> <Amounts amounts={hold.money} />
        </Field>
        <Field name="Resources">{!isBatch && !hold.isErased && <Resources uris={first.resources} />}</Field>
        <Field name="Business key">
          {!isBatch && (hold.isErased || first.key.length > 0) && <HeldItem hold={hold} item={first} />}
        </Field>
        <Field name="Held since">
          <Instant time={hold.since} />
        </Field>
        <Field name="Provider’s reference">{hold.reference && <Text mono>{hold.reference}</Text>}</Field>
        <Field name="Idempotency key">
          <Text mono>{hold.idempotencyKey}</Text>
        </Field>
      </Fields>
      {isBatch ? (
        <>
          <p>
            What does the system of record show for each item? One that took effect counts as spent, and cannot be
            repeated. One that had none is free again, and the agent may repeat it.
          </p>
          <div className="buttons">
            <Button onClick={() => setVerbs(items.map(() => 'commit'))}>All took effect</Button>
            <Button onClick={() => setVerbs(items.map(() => 'release'))}>None took effect</Button>
          </div>
          {items.map((item, at) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: an item has no identity but its place
            <fieldset key={at} className="verbs">
              <legend className="marks">
                Item {at + 1} <HeldItem hold={hold} item={item} />
              </legend>
              {choices(at)}
            </fieldset>
          ))}
        </>
      ) : (
        <fieldset className="options">
          <legend>What does the system of record show?</legend>
          {choices(0)}
        </fieldset>
      )}
      <Lines name="reason" label="Reason" hint="What you checked. It is kept as evidence." required />
    </Confirm>
  );
}
