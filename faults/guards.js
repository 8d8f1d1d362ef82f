/**
 * Takes a guard out, to show that a test or a campaign would notice its loss. A guard is named by the functions that it
 * consists of, wherever in `src` they are, and each gets a stand-in that is made from the real one.
 */
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

// A stand-in is copied into its module as text, so it can use nothing of this file.
const nothing = () => () => {};
const never = () => () => false;
const noReasons = () => () => [];

/**
 * `races` are the tests of test/library/races.test.js that must fail without the guard. `caughtBy` is the check of the
 * campaign that must, and `needs` any fault that this takes.
 */
export const GUARDS = {
  'ancestor-budgets': {
    standIns: { exceeded: (real) => (books, links, money) => real(books, links.slice(-1), money) },
    caughtBy: 'overspend',
  },
  // The ledger's invariants alone would refuse every payment.
  'held-money': {
    standIns: { withHeld: () => (meter) => meter, assertInvariants: nothing },
    races: ['money that is still in flight counts against the budget'],
    caughtBy: 'overspend',
  },
  'business-key': {
    standIns: { claimKeys: () => (_, ticket) => ticket.id },
    races: ['one business key from two workers is dispatched once'],
    caughtBy: 'double-effect',
  },
  nonce: {
    standIns: { repeats: (real) => (books, ticket, events) => real(books, { ...ticket, nonce: undefined }, events) },
    races: ['one nonce from two workers is dispatched once'],
    caughtBy: 'double-effect',
  },
  likeness: {
    standIns: { isAlike: never },
    caughtBy: 'double-effect',
  },
  'other-tools': {
    standIns: { eventScopeOf: (real) => (config, event) => ({ ...real(config, event), isOpen: false }) },
    caughtBy: 'double-effect',
  },
  rejections: {
    standIns: { rememberRejection: nothing },
    caughtBy: 'approval',
  },
  // The chain is compared with the decision's, and then judged afresh. Either would stop the call.
  'revocation-at-reserve': {
    standIns: { authorityChanged: never, whyUnusable: noReasons },
    races: [
      'a grant revoked between resolution and reservation stops the call',
      'a principal blocked between resolution and reservation stops the call',
    ],
    caughtBy: 'revocation',
  },
  'revocation-at-dispatch': {
    standIns: { chainChanged: never, whyUnusable: noReasons },
    races: ['a grant revoked between reservation and dispatch stops the call'],
    caughtBy: 'revocation',
  },
  'actor-block': {
    standIns: { blocksOn: (real) => (books, holders) => real(books, { ...holders, actors: [] }) },
    caughtBy: 'revocation',
  },
  'void-approvals': {
    standIns: { isVoid: never },
    caughtBy: 'approval',
    needs: 'runaway',
  },
  'approval-once': {
    standIns: { consumeApproval: nothing },
    races: ['an approved call sent by two workers at once runs once'],
    caughtBy: 'approval',
  },
  'approval-of-one-request': {
    standIns: {
      approvalRequest:
        (real) =>
        (context, ...rest) =>
          real({ ...context, requestDigest: '' }, ...rest),
    },
    races: ['an amount changed after approval needs approval again'],
  },
  'dispatch-evidence': {
    standIns: {
      transition: (real) => (books, ticket, state, details) =>
        state === 'dispatched' || real(books, ticket, state, details),
    },
    caughtBy: 'evidence',
  },
  'unknown-stays-held': {
    standIns: {
      endReservation:
        (real) =>
        (books, reservation, cause, details = { cause }) =>
          real(books, reservation, cause === 'succeeded' ? cause : 'no_effect', details),
    },
    caughtBy: 'accounting',
  },
  'lost-acknowledgement': {
    standIns: { freeIfReserved: nothing },
    caughtBy: 'accounting',
    needs: 'cut-after-commit',
  },
  witness: {
    standIns: {
      Witness: (Real) =>
        class extends Real {
          marks() {
            return [];
          }
        },
    },
    caughtBy: 'rollback',
    needs: 'restore',
  },
  halt: {
    standIns: {
      whyUnusable: (real) => (books, holders) =>
        real(books, holders).filter(({ code }) => code !== 'STORE_ROLLED_BACK'),
    },
    caughtBy: 'rollback',
    needs: 'delete-wal',
  },
  'frozen-arguments': {
    standIns: { freeze: () => (value) => value },
    races: ['arguments that the caller changes while the call waits do not reach the tool'],
  },
  compare: {
    standIns: { wasDecided: () => () => true },
    races: ['an allow for another request is refused', 'a field changed in the adapter stops the upstream call'],
  },
  'missing-policy': {
    standIns: {
      decide: (real) => (input, call) => real(input, Array.isArray(call.policy) ? { ...call, policy: [] } : call),
    },
    races: ['a policy removed during a write does not let it through'],
  },
  'changed-policy': {
    standIns: {
      Policies: (Real) =>
        class extends Real {
          whileInForce(_, step) {
            return step;
          }
        },
    },
    races: ['a policy changed between decision and reservation decides again'],
  },
  'changed-labels': {
    standIns: {
      assessProposal: (real) => (books, proposal) =>
        real(books, { ...proposal, context: { ...proposal.context, seen: undefined } }),
    },
    races: ['a label seen by another worker during a call decides it again'],
  },
};

const declarationOf = (name) => new RegExp(`^(export )?(async )?(const|function|class) ${name}\\b`, 'm');

/** The module of `src` that declares a name, without its extension. */
function moduleOf(name) {
  const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter(
    (file) => file.endsWith('.ts') && declarationOf(name).test(readFileSync(join(ROOT, 'src', file), 'utf8')),
  );
  if (files.length !== 1) throw new Error(`src must declare ${name} once, and does so ${files.length} times`);
  return files[0].slice(0, -'.ts'.length);
}

/** For each function of a guard: its module, and the edit that replaces it there, in the source or in the build. */
export const removalOf = ({ standIns }) =>
  Object.entries(standIns).map(([name, standIn]) => ({
    module: moduleOf(name),
    edit: (text) =>
      `${text.replace(declarationOf(name), (start) => start.replace('const ', 'let '))}\n${name} = (${standIn})(${name});\n`,
  }));

/** Copies the build into `folder` without a guard, and returns the URL of that library. */
export function libraryWithout(guard, folder) {
  const filter = (path) => !path.endsWith('.d.ts');
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(folder, name), { recursive: true, filter });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  for (const { module, edit } of removalOf(guard)) {
    const file = join(folder, 'dist', `${module}.js`);
    writeFileSync(file, edit(readFileSync(file, 'utf8')));
  }
  return pathToFileURL(join(folder, 'dist/index.js')).href;
}
