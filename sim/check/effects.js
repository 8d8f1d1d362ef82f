/** What the tool did, counted with no help from the log. Each function yields a check's name and a sentence. */

/** `effects` are one tenant's, and `grants` their terms as they were asked for. */
export function* countEffects(effects, grants) {
  const firsts = new Map();
  const used = new Map();
  for (const call of effects) {
    const { chain } = grants.get(call.grant);
    for (const claim of call.nonce ? [...call.keys, `${call.nonce} under ${chain[0].id}`] : call.keys) {
      if (firsts.has(claim))
        yield ['double-effect', `"${claim}" had an effect in ${firsts.get(claim)} and in ${call.id}`];
      firsts.set(claim, call.id);
    }
    for (const grant of chain) {
      const { cents = 0, calls = 0 } = used.get(grant) ?? {};
      used.set(grant, { cents: cents + Math.max(0, call.cents - call.refundedCents), calls: calls + 1 });
    }
  }
  for (const [grant, { cents, calls }] of used)
    if (cents > grant.cents || calls > grant.calls)
      yield ['overspend', `the tool paid ${cents} cents in ${calls} calls under ${grant.id}, which is past its limits`];
}
