import { groupBy } from './view.js';

/** The tool acts once at most for a call, for a business key, and for a nonce under one root grant. */
export function* doubleEffect({ effects }) {
  const claims = groupBy(effects, ({ callId, keys, nonce, chain }) => [
    `the call ${callId}`,
    ...keys.map((key) => `the business key "${key}"`),
    ...(nonce ? [`the nonce ${nonce} under ${chain[0]}`] : []),
  ]);
  for (const [claim, had] of claims)
    if (had.length > 1)
      yield `${claim} had ${had.length} effects: ${had.map(({ decisionId }) => decisionId).join(', ')}`;
}
