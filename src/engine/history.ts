/** Joins the rules that look back to the ledger's tallies. */
import { decide, type Verdict } from '../core/policy/decide.ts';
import { additionsOf, commonForm, historyOf, type Question, questionsOf } from '../core/policy/history.ts';
import { isVariable } from '../core/request/template.ts';
import type { Operation } from '../ledger/books.ts';
import type { Stale } from '../ledger/reserve.ts';
import type { Share, Sighting } from '../ledger/rows/payments.ts';
import { changedAtMs, tallyReads, totalIn } from '../ledger/tallies.ts';
import { getOrInsert } from '../util/cache.ts';
import { canonical, valueAt } from '../util/json.ts';
import type { CallContext } from './context.ts';

/** What a call leaves for later calls' rules to find. */
export interface Traces {
  readonly shares?: readonly Share[];
  readonly sightings?: readonly Sighting[];
}

/**
 * Step 6 for a call that rules may look back from. Its history is read under the lock, and it is decided again there,
 * so parallel calls cannot slip under a sum. It is stale only if that changes the verdict, so they need not take turns.
 */
export function withHistory<Result>(
  ctx: CallContext,
  step: (traces: Traces) => Operation<Result | Stale>,
): Operation<Result | Stale> {
  const questions = questionsOf(ctx);
  if (questions.length === 0) return step({});
  const ids = new Map<string, string>();
  const idOf = (name: string) => getOrInsert(ids, name, () => ctx.engine.conceal(`tally ${name}`).slice(-40));
  const [watching, adding] = [questions.filter(isWatching), questions.filter((each) => !isWatching(each))];
  const sightings = new Map(watching.map((question) => [question, sightingOf(ctx, question, idOf)]));
  const traces = { shares: sharesOf(adding, idOf), sightings: [...sightings.values()].filter((each) => !!each) };
  const { verdict } = ctx;
  return {
    reads: [...step(traces).reads, ...tallyReads(adding.map(({ group }) => ({ id: idOf(group) })))],
    apply(books) {
      ctx.history = historyOf(ctx, questions, (question) => {
        const { windowMs } = question.lookback;
        if (!isWatching(question)) return totalIn(books, idOf(question.group), windowMs);
        const sighting = sightings.get(question);
        return ((sighting && changedAtMs(books, sighting)) ?? -Infinity) > books.nowMs - windowMs;
      });
      return isSame(decide(ctx.input, ctx), verdict) ? step(traces).apply(books) : { stale: 'history' };
    },
  };
}

const isWatching = ({ lookback }: Question): boolean => lookback.kind === 'changed';

const isSame = (a: Verdict, b: Verdict): boolean =>
  canonical([a.decision, a.rules, a.findings]) === canonical([b.decision, b.rules, b.findings]);

function sharesOf(questions: readonly Question[], idOf: (name: string) => string): Share[] {
  const byGroup = new Map(questions.map((question) => [question.group, question]));
  return Array.from(additionsOf(questions)).flatMap(([group, amount]): Share[] => {
    const { rule, lookback } = byGroup.get(group) as Question;
    const windows = rule.lookbacks.filter(({ kind }) => kind === lookback.kind).map(({ windowMs }) => windowMs);
    const windowsMs = [...new Set(windows)].sort((a, b) => a - b);
    return amount > 0 ? [{ id: idOf(group), amount, windowsMs, isCount: lookback.kind === 'count' || undefined }] : [];
  });
}

/** Undefined if the item lacks the whole fact. A field that it lacks is a value like any other. */
function sightingOf(ctx: CallContext, question: Question, idOf: (name: string) => string): Sighting | undefined {
  const [, name = '', ...field] = question.lookback.fact ?? [];
  const fact = valueAt(ctx.facts[question.item], [name]);
  if (fact === undefined) return undefined;
  const subject = question.values.length > 0 ? question.values : subjectOf(ctx, question.item, name);
  const id = idOf(canonical([name, field, subject]));
  return { id, value: idOf(`${id} ${canonical(valueAt(fact, field) ?? null)}`) };
}

/** Whom a fact is about, unless the rule says: what fills its URL, or else the argument with its name, or else the resources. */
function subjectOf({ request: { tool, items } }: CallContext, item: number, name: string): string[] {
  const [fact, { args, resources } = { args: {}, resources: [] }] = [tool.facts[name], items[item]];
  const paths = fact && 'url' in fact ? fact.url.filter(isVariable).map(({ path }) => path) : [[name]];
  const values = paths.map((path) => valueAt(args, path));
  return values.every((value) => value !== undefined) ? values.map(commonForm) : resources.map(({ uri }) => uri);
}
