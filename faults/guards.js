/**
 * Takes a guard out, to show that a test or a campaign would notice its loss. A guard is named by the functions that it
 * consists of, wherever in `src` they are, and each gets a stand-in that is made from the real one.
 */
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

// A stand-in may be copied into its module as text, so it can use nothing of this file.
const nothing = () => () => {};
const never = () => () => false;
const noReasons = () => () => [];

/**
 * `races` are the tests of test/library/races.test.js that must fail without the guard. `caughtBy` is the check of the
 * campaign that must, and `needs` any fault that this takes. The simulator's check of that name must too, or else its
 * check `foundBy`. `foundUnder` is the simulated fault that it takes, where that is a rare one.
 */
export const GUARDS = {
  'ancestor-budgets': {
    standIns: { exceeded: (real) => (books, links, ticket) => real(books, links.slice(-1), ticket) },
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
        (context, ...rest) => ({ ...real({ ...context, requestDigest: '' }, ...rest), call: undefined }),
    },
    races: ['an amount changed after approval needs approval again'],
    foundBy: 'approval',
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
      endReservation: (real) => (books, reservation, cause, ending) =>
        real(books, reservation, cause === 'succeeded' ? cause : 'no_effect', { cause, ...ending }),
    },
    caughtBy: 'accounting',
  },
  'lost-acknowledgement': {
    standIns: { freeIfReserved: nothing },
    caughtBy: 'accounting',
    needs: 'cut-after-commit',
    foundUnder: 'lost-acknowledgement',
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
    foundUnder: 'restore',
  },
  halt: {
    standIns: {
      whyUnusable: (real) => (books, holders) =>
        real(books, holders).filter(({ code }) => code !== 'STORE_ROLLED_BACK'),
    },
    caughtBy: 'rollback',
    needs: 'delete-wal',
    foundUnder: 'restore',
  },
  'frozen-arguments': {
    standIns: { freeze: () => (value) => value },
    races: ['arguments that the caller changes while the call waits do not reach the tool'],
    foundBy: 'exact-request',
  },
  compare: {
    standIns: { wasDecided: () => () => true },
    races: ['an allow for another request is refused', 'a field changed in the adapter stops the upstream call'],
    foundBy: 'exact-request',
  },
  'missing-policy': {
    standIns: {
      decide: (real) => (input, call) => real(input, Array.isArray(call.policy) ? { ...call, policy: [] } : call),
    },
    races: ['a policy removed during a write does not let it through'],
    foundBy: 'policy',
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
    foundBy: 'policy',
  },
  'changed-labels': {
    standIns: {
      assessProposal: (real) => (books, proposal) =>
        real(books, { ...proposal, context: { ...proposal.context, seen: undefined } }),
    },
    races: ['a label seen by another worker during a call decides it again'],
    foundBy: 'policy',
  },
  // A child is held to its parent as it is delegated, and each call to every ancestor. Either would stop the call.
  'ancestor-resources': {
    standIns: {
      widenings: noReasons,
      uncovered:
        (real) =>
        (chain, ...rest) =>
          real({ ...chain, links: [chain.leaf] }, ...rest),
    },
    foundBy: 'delegation',
  },
  'earlier-sums': {
    standIns: { totalIn: () => () => 0 },
    foundBy: 'policy',
  },
  'refund-bound': {
    standIns: { unrefundable: noReasons },
    foundBy: 'overspend',
  },
  reversal: {
    standIns: { reverse: nothing },
    foundBy: 'accounting',
  },
  'expired-stays-expired': {
    standIns: { keepExpired: nothing },
    foundBy: 'expiry',
    foundUnder: 'clock-forward',
  },
  // A cached chain passes for current if its revisions do. A store that lost a renewal gives its number to a revocation.
  'state-not-revision': {
    standIns: {
      isCurrent: () => (link, state) => link.revision === state?.revision,
      whyUnusable: (real) => (books, holders) => real(books, holders).filter(({ code }) => code !== 'GRANT_REVOKED'),
    },
    foundBy: 'revocation',
    foundUnder: 'failover',
  },
  'flush-before-dispatch': {
    standIns: {
      runOn: (real) => (books, waiting) => {
        const ran = real(books, waiting);
        return { ...ran, canBeLost: ran.canBeLost || !waiting.operation.isUrgent };
      },
    },
    foundBy: 'evidence',
  },
  'flush-before-revoked': {
    standIns: {
      runOn: (real) => (books, waiting) => {
        const ran = real(books, waiting);
        return { ...ran, canBeLost: ran.canBeLost || waiting.operation.isUrgent };
      },
    },
    foundBy: 'revocation',
  },
  'flush-before-witness': {
    standIns: {
      History: (Real) =>
        class extends Real {
          constructor(store, journal, ...rest) {
            super(store, { transact: journal.transact.bind(journal), flush() {} }, ...rest);
            this.flush = () => super.flush().then(() => journal.flush());
          }
        },
    },
    foundBy: 'rollback',
    foundUnder: 'power-cut',
  },
  'journal-stamps': {
    standIns: {
      Hot: (Real) =>
        class extends Real {
          agreesWith({ entries }) {
            return entries[0]?.position <= this.position;
          }
        },
    },
    // Rows of a history that was lost can break anything.
    foundBy: ['revocation', 'double-effect', 'overspend', 'evidence', 'accounting', 'invariants'],
    foundUnder: 'failover',
  },
};

const declarationOf = (name) => new RegExp(`^(export )?(async )?(const|function\\*?|class) ${name}\\b`, 'm');

let sources;

/** The module of `src` that declares a name, without its extension. */
function moduleOf(name) {
  sources ??= readdirSync(join(ROOT, 'src'), { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [file, readFileSync(join(ROOT, 'src', file), 'utf8')]);
  const found = sources.filter(([, text]) => text.includes(name) && declarationOf(name).test(text));
  if (found.length !== 1) throw new Error(`src must declare ${name} once, and does so ${found.length} times`);
  return found[0][0].slice(0, -'.ts'.length);
}

/** Lets `statement` assign to a name, at the end of its module. */
const assigning = (name, statement) => ({
  module: moduleOf(name),
  edit: (text) => `${text.replace(declarationOf(name), (start) => start.replace('const ', 'let '))}\n${statement}\n`,
});

/** For each function of a guard: its module, and the edit that replaces it there, in the source or in the build. */
export const removalOf = ({ standIns }) =>
  Object.entries(standIns).map(([name, standIn]) => assigning(name, `${name} = (${standIn})(${name});`));

/** Copies the build into `folder` with edits, and returns the URL of that library. */
function editedLibrary(edits, folder) {
  const filter = (path) => !path.endsWith('.d.ts');
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(folder, name), { recursive: true, filter });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'), 'junction');
  for (const { module, edit } of edits) {
    const file = join(folder, 'dist', `${module}.js`);
    writeFileSync(file, edit(readFileSync(file, 'utf8')));
  }
  return pathToFileURL(join(folder, 'dist/index.js')).href;
}

export const libraryWithout = (guard, folder) => editedLibrary(removalOf(guard), folder);

/** A copy of the build in which `without` takes one of these guards out at a time, so that all the rest is compiled once. */
export async function libraryWithSwitches(guards, folder) {
  const names = [...new Set(guards.flatMap(({ standIns }) => Object.keys(standIns)))];
  const edits = names.map((name) =>
    assigning(
      name,
      `export const switch_${name} = ((real) => (standIn) => (${name} = standIn?.(real) ?? real))(${name});`,
    ),
  );
  const library = editedLibrary(edits, folder);
  const modules = await Promise.all(edits.map(({ module }) => import(new URL(`${module}.js`, library))));
  const without = ({ standIns }) => {
    for (const [index, name] of names.entries()) modules[index][`switch_${name}`](standIns[name]);
  };
  return { library, without };
}
