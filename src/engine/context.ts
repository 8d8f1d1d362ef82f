import type { Chain } from '../core/grants/chain.ts';
import type { Loaded } from '../core/policy/compile.ts';
import type { Circumstances, RuntimeDecisionInput } from '../core/policy/contract.ts';
import type { Verdict } from '../core/policy/decide.ts';
import type { History } from '../core/policy/lookback.ts';
import type { ToolRequest } from '../core/request/request.ts';
import type { Refund } from '../ledger/rows/payments.ts';
import type { FactFinder } from '../resolve/facts.ts';
import type { Reason } from '../util/errors.ts';
import { orderedId } from '../util/id.ts';
import type { JsonObject } from '../util/json.ts';
import type { Call, Claims } from './call.ts';
import type { Engine } from './engine.ts';
import type { Stopwatch } from './stopwatch.ts';

/** All that is known of one call. Each step of the pipeline fills in its own fields, and reads those above them. */
export class CallContext implements Circumstances {
  readonly engine: Engine;
  readonly call: Call;
  readonly decisionId = orderedId();
  readonly authentication: Call['authentication'];
  readonly isConfined: boolean;
  stopwatch: Stopwatch | undefined;

  // 1. Validate
  request!: ToolRequest;

  // 2. Identify
  claims!: Claims;
  hints!: JsonObject;

  // 3. Resolve
  chain!: Chain;
  blocks!: readonly Reason[];
  agentVersion: string | undefined;
  actor!: string;
  purpose: string | undefined;
  requestDigest!: string;
  /** Names the agent's memory, which is what users call a context. */
  contextId!: string;

  // 4. Look up facts
  factFinder: Pick<FactFinder, 'lookUp'>;
  facts: readonly JsonObject[] = [];
  missing: readonly Reason[] = [];
  notFound: readonly string[] = [];
  hasCachedFacts = false;
  /** An approval is asked for, and used, only on facts that were just looked up. */
  needsFreshFacts = false;
  /** The keys that its instalments claim, in place of their invoices'. */
  instalmentKeys: readonly string[] | undefined;
  refund: Refund | undefined;

  // 5. Decide
  policy!: Loaded;
  /** Why hints that its rules read could not be had. */
  lackingHints: readonly Reason[] = [];
  seen: readonly string[] = [];
  /** As the last attempt at step 6 found it. */
  history: History = [];
  input!: RuntimeDecisionInput;
  verdict!: Verdict;
  /** What refuses the call besides the verdict. */
  objections: Reason[] = [];
  receipt: string | undefined;

  // 6. Reserve
  /** An earlier attempt found that the call may repeat another. */
  mayRepeat = false;

  constructor(engine: Engine, call: Call) {
    this.engine = engine;
    this.call = call;
    this.factFinder = engine.facts;
    this.authentication = call.authentication;
    this.isConfined = call.agent?.hides !== undefined;
  }

  /** False for a refund of no known payment, if its tool then spends. */
  get isRefund(): boolean {
    const { refund = false, otherwise } = this.request.tool.money ?? {};
    return refund && (this.refund !== undefined || otherwise !== 'spend');
  }

  get isCancelled(): boolean {
    return this.engine.calls.hasStopped || this.call.options.signal?.aborted === true;
  }
}
