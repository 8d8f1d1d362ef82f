/** Runs the command line, and reports what it throws. */

import { CommanderError } from 'commander';
import { errorCode, ProcuraError, type ReasonCode, statusOf } from '../util/errors.ts';
import { VERSION } from '../util/package.ts';
import { warn } from '../util/text.ts';
import { MISUSED, REFUSED, wantsJson } from './command.ts';
import { withEndOfOptions } from './commands/agent.ts';
import { printJson } from './output.ts';
import { createProgram } from './program.ts';

const NARROWER = 'A child can only be narrower than its parent. See the parent with "procura grants show ID".';

/** The way out of a refusal, in commands. The library's messages leave these out, since its callers run none. */
const FIXES: Partial<Record<ReasonCode, string>> = {
  GRANT_NOT_FOUND: 'List the grants with "procura grants list".',
  GRANT_ID_TAKEN: 'Choose another id, or extend that grant with "procura grants renew ID".',
  GRANT_EXPIRED: 'Renew it with "procura grants renew ID".',
  GRANT_SUSPENDED: 'End the suspension with "procura grants resume ID".',
  GRANT_REVOKED: 'A revocation is for good. Make a new grant with "procura grants issue".',
  PRINCIPAL_BLOCKED: 'End the block with "procura principals unblock ID".',
  ACTOR_BLOCKED: 'End the block with "procura actors unblock ID".',
  REDELEGATION_NOT_ALLOWED: 'Issue the parent with --depth, or with delegation.redelegation in its file.',
  DELEGATION_DEPTH_EXCEEDED: 'Give the child a lower --depth, or issue the root with a higher one.',
  CHILD_WIDENS_ACTIONS: NARROWER,
  CHILD_WIDENS_RESOURCES: NARROWER,
  CHILD_WIDENS_PURPOSES: NARROWER,
  CHILD_WIDENS_LIMITS: NARROWER,
  CHILD_WIDENS_INSPECTION: NARROWER,
  CHILD_WIDENS_TIME: 'Ask for less time, or first renew the parent with "procura grants renew ID".',
  RENEWAL_SHORTENS: 'To end it sooner, run the same command with --shorten.',
  APPROVAL_NOT_FOUND: 'List those that wait with "procura approvals list".',
  APPROVAL_NOT_PENDING: 'List those that wait with "procura approvals list".',
  HOLD_NOT_FOUND: 'List the holds with "procura holds list".',
  PAYMENT_NOT_FOUND: 'List them with "procura payments list".',
  DECISION_NOT_FOUND: 'Each line of "procura log" ends with the id of its decision.',
  CREDENTIAL_NOT_FOUND: 'List them with "procura agents list" or "procura operators list".',
};

/** Nothing for an error that has a fix of its own, on a second line. */
const fixFor = ({ reasons }: ProcuraError): string | undefined =>
  reasons.some(({ detail }) => detail.includes('\n'))
    ? undefined
    : reasons.map(({ code }) => FIXES[code]).find(Boolean);

const program = createProgram();

// Only before a command, because `agents add` has a --version of its own.
if (process.argv.length <= 3) program.version(VERSION);

// A reader such as `head` may leave early. The gateway has its own listener, and shuts down in order.
process.stdout.on('error', (error) => {
  if (process.stdout.listenerCount('error') === 1) process.exit(errorCode(error) === 'EPIPE' ? 0 : REFUSED);
});
process.stderr.on('error', () => {});

try {
  await program.parseAsync(withEndOfOptions(process.argv.slice(2)), { from: 'user' });
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : MISUSED;
  else if (errorCode(error) === 'EPIPE') process.exitCode = 0;
  else if (error instanceof ProcuraError) await report(error);
  else throw error;
}

async function report(error: ProcuraError & { exitCode?: number }): Promise<void> {
  const { reasonCodes, message } = error;
  const isMisuse = reasonCodes.every((code) => statusOf(code) === 'invalid');
  process.exitCode = error.exitCode ?? (isMisuse ? MISUSED : REFUSED);
  const problem = isMisuse ? message : `${message} (${reasonCodes.join(', ')})`;
  warn([problem, fixFor(error)].filter(Boolean).join('\n'));
  if (wantsJson(program)) await printJson({ reasonCodes, message });
}
