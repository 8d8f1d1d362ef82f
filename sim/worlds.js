/** A run is many short worlds, so its memory is bounded and a failure is quick to replay. */
import { fork } from 'node:child_process';
import { hash } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { CHECKS } from './check/checker.js';
import { loadBuild } from './deployment.js';
import { FAULT_NAMES } from './faults.js';
import { simulate } from './world.js';

const CALLS_IN_A_WORLD = 2000;
const EXAMPLES = 3;

/** A run in which one of these never happened has not tested it. */
const REQUIRED = [
  ...['done', 'failed', 'outcome_unknown'].map((status) => `answers of ${status}`),
  ...['reserved', 'committed', 'released', 'unknown', 'pending', 'reversed'].map((state) => `calls ${state}`),
  ...`GRANT_REVOKED GRANT_SUSPENDED GRANT_EXPIRED ACTOR_BLOCKED RESOURCE_NOT_ALLOWED BUDGET_EXCEEDED CALL_LIMIT_EXCEEDED
    REPLAY_DETECTED DUPLICATE_REQUEST APPROVAL_REQUIRED APPROVAL_REJECTED POLICY_DENIED POLICY_BUNDLE_MISSING
    AMOUNT_EXCEEDED DIGEST_MISMATCH STORE_UNAVAILABLE STORE_ROLLED_BACK`
    .split(/\s+/)
    .map((code) => `refusals for ${code}`),
  ...['approval.approved', 'approval.refused', 'grant.renewed', 'store.resumed'].map((type) => `records of ${type}`),
  'records verified offline',
  'folds',
  'durable commits lost',
  'unflushed commits lost',
];

/** A short run has smaller worlds, so that it still has worlds of every sort. */
const worldsIn = ({ calls }) =>
  calls <= CALLS_IN_A_WORLD
    ? 1
    : Math.ceil(Math.max(calls / CALLS_IN_A_WORLD, Math.min(40, (4 * calls) / CALLS_IN_A_WORLD)));

/** The first world has the run's own seed, so a run of one world replays any. */
function planOf(run, index) {
  const shareOf = (total) => Math.floor((total + index) / worldsIn(run));
  const seed = index === 0 ? run.seed : Number.parseInt(hash('sha256', `${run.seed} ${index}`).slice(0, 12), 16);
  return {
    seed,
    calls: shareOf(run.calls),
    faults: shareOf(run.faults),
    only: run.only,
    until: run.until,
    isFirst: index === 0,
  };
}

/** Runs every `jobs`th world from `first` on. */
export async function runShare(run, first, onWorld) {
  const build = await loadBuild(run.library);
  for (let index = first; index < worldsIn(run); index += run.jobs) {
    const plan = planOf(run, index);
    const result = await simulate(build, plan);
    onWorld({ index, plan, ...result });
    if (run.until.some((check) => check in result.violations)) return;
  }
}

/** Most of what a world allocates can die young, and no core is free to help collect it. */
const JOB_FLAGS = ['--min-semi-space-size=32', '--max-semi-space-size=32', '--single-threaded-gc'];

const runShareApart = (run, first, onWorld) =>
  new Promise((resolve, reject) => {
    fork(fileURLToPath(new URL('job.js', import.meta.url)), [JSON.stringify({ run, first })], { execArgv: JOB_FLAGS })
      .on('message', onWorld)
      .on('close', (code, signal) =>
        code === 0 ? resolve() : reject(new Error(`a job ended with ${signal ?? code}`)),
      );
  });

function add(totals, counts) {
  for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count;
}

const sorted = (counts) => Object.fromEntries(Object.entries(counts).sort(([a], [b]) => (a < b ? -1 : 1)));

function shortfallsOf({ faults, figures }) {
  return [
    ...FAULT_NAMES.filter((name) => !faults[name]).map((name) => `faults of the kind ${name}`),
    ...REQUIRED.filter((name) => !figures[name]),
    ...(figures.effects >= figures.calls / 5 ? [] : ['effects for a fifth of the calls']),
  ];
}

/** `run` has `library`, `seed`, `calls`, `faults` and `jobs`. With `only` it has no other kinds of fault. It ends at a violation of a check in `until`. */
export async function runWorlds(run) {
  const [faults, figures, digests, failures] = [{}, {}, [], []];
  const violations = Object.fromEntries(CHECKS.map((name) => [name, { count: 0, examples: [] }]));
  const onWorld = ({ index, plan, calls, ...world }) => {
    digests[index] = world.digest;
    add(faults, world.faults);
    add(figures, {
      worlds: 1,
      calls,
      faults: Object.values(world.faults).reduce((a, b) => a + b, 0),
      ...world.figures,
    });
    for (const [name, { count, examples }] of Object.entries(world.violations)) {
      violations[name].count += count;
      if (violations[name].examples.length < EXAMPLES)
        violations[name].examples.push(`seed ${plan.seed}, ${examples[0]}`);
    }
    if (Object.keys(world.violations).length === 0) return;
    // The first few, and the last.
    const failure = { seed: plan.seed, calls: plan.calls, faults: plan.faults, digest: world.digest };
    failures[Math.min(failures.length, EXAMPLES)] = failure;
  };
  if (worldsIn(run) === 1 || run.until.length > 0) await runShare({ ...run, jobs: 1 }, 0, onWorld);
  else await Promise.all(Array.from({ length: run.jobs }, (_, first) => runShareApart(run, first, onWorld)));

  const shortfalls = shortfallsOf({ faults, figures });
  return {
    digest: digests.length === 1 ? digests[0] : hash('sha256', digests.join()),
    faults: sorted(faults),
    figures: sorted(figures),
    violations,
    failures,
    shortfalls,
    passed: failures.length === 0 && shortfalls.length === 0,
  };
}
