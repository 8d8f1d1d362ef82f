/** Nothing is marked dispatched under a stopped grant, and what arrives after a revocation was listed by it. */
export function* revocation({ records, acknowledged, effectsUnder }) {
  const stopped = new Map();
  for (const { type, state, grant, chain, decisionId, seq } of records) {
    if (type === 'grant.revoked' || type === 'grant.suspended') stopped.set(grant, type);
    if (type === 'grant.resumed' && stopped.get(grant) === 'grant.suspended') stopped.delete(grant);
    const under = state === 'dispatched' && chain.find((id) => stopped.has(id));
    if (under) yield `record ${seq} marks ${decisionId} dispatched after ${stopped.get(under)} of ${under}`;
  }

  // The same by the clients' clock, which does not depend on the order that the evidence claims.
  for (const { params, value, endedAt } of acknowledged('grants.revoke')) {
    const [grant] = params;
    const listed = new Set(value.inFlight.map(({ decisionId }) => decisionId));
    for (const { decisionId, call, at, cents } of effectsUnder.get(grant) ?? []) {
      if (call.at > endedAt) yield `${decisionId} began after the revocation of ${grant} returned, and ran`;
      // A call with nothing to hold is closed when Procura gives up on it, and no later revocation lists it.
      else if (at > endedAt && cents > 0 && !listed.has(decisionId))
        yield `${decisionId} arrived after the revocation of ${grant} returned, which did not list it`;
    }
  }
}
