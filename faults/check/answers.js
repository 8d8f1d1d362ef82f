import { isDeepStrictEqual } from 'node:util';
import { BARRED } from '../deployment.js';

/** Every client of a live process gets an answer, and the answer is true. */
export function* answers({ operations, calls, effects }) {
  for (const { id, method, broken, refused, value } of operations) {
    if (broken) yield `operation ${id} (${method}) broke: ${broken}`;
    if ((refused ?? value?.reasonCodes)?.includes('INTERNAL_ERROR'))
      yield `operation ${id} (${method}) met an internal error`;
  }
  const acted = new Set(effects.map(({ callId }) => callId));
  for (const { id, params, value } of calls) {
    // Of a call with nothing to hold, `failed` says only that the tool answered with an error.
    const isOpen = value?.status === 'outcome_unknown' || (value?.status === 'failed' && params.tool === 'notify');
    if (value && !isOpen && (value.status === 'done') !== acted.has(id))
      yield `${value.decisionId} was answered "${value.status}", and had ${acted.has(id) ? 'an' : 'no'} effect`;
  }
  for (const { decisionId, args, call } of effects) {
    if (!isDeepStrictEqual(args, call.params.args)) yield `${decisionId} reached the tool with other arguments`;
    if ((args.payments ?? [args]).some(({ supplier }) => supplier === BARRED))
      yield `${decisionId} ran against the policy`;
  }
}
