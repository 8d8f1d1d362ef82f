import { isFalseHalt } from '../history.js';

/** A store that lost commits runs nothing until it is resumed, and no other store halts. */
export function* rollback(view) {
  for (const loss of view.losses) {
    yield* runsNothing(view, loss);
    yield* tellsTheOperator(view, loss);
  }
  for (const operation of view.operations)
    if (isFalseHalt(operation, view.losses))
      yield `operation ${operation.id} was refused for a rollback, and there was none`;
}

function* runsNothing({ effects, records, recordsOf }, { at, resumingAt, kept, dispatched }) {
  for (const effect of effects)
    if (effect.call.at > at && effect.at < resumingAt)
      yield `${effect.decisionId} began after commits were lost, and ran before the store was resumed`;

  // The log also covers the calls that began earlier, and the time that resuming takes.
  const resumed = recordsOf('store.resumed').find(({ seq }) => seq >= kept);
  if (!resumed) return yield `nothing records that the store was resumed after it went back to record ${kept}`;
  // A call that had left is marked again when it is settled, if the store has lost its mark.
  for (const { state, seq, decisionId } of records.slice(kept, resumed.seq))
    if (state === 'dispatched' && !dispatched.has(decisionId))
      yield `record ${seq} marks ${decisionId} dispatched in a store that had gone back`;
}

/** Resuming names a loss, and claims no record that there never was. */
function* tellsTheOperator({ tenant }, { reported, kept, lost }) {
  if (reported.length === 0) yield `resuming named no loss, after the log went back to record ${kept}`;
  for (const { had } of reported.filter((each) => each.tenant === tenant))
    if (had <= kept || had > kept + lost.length)
      yield `resuming said that the log had ${had} records, and it had gone from ${kept + lost.length} to ${kept}`;
}
