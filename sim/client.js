/** Takes one tenant's calls and commands to its processes, and shows the checker what they answer. */
import { callOf } from './check/call.js';
import { sendToTool } from './tool.js';

const BACK_OFF_MS = 200;

export class Client {
  #world;

  constructor(world, tenant) {
    this.#world = world;
    this.tenant = tenant;
  }

  async #awaitProcess() {
    const world = this.#world;
    while (world.serving().length === 0) await world.clock.sleep(BACK_OFF_MS);
    return world.random.pick(world.serving());
  }

  /** Resolves to the outcome, or to undefined if the process died. */
  async call(asked) {
    const world = this.#world;
    const { clock, random, checker } = world;
    const process = random.pick(world.serving()) ?? (await this.#awaitProcess());
    const call = callOf(this.tenant, asked, process, clock);
    world.faults.onCall(++world.calls);
    const { value: outcome, error } = await process.ask(() => this.#guard(process, call, asked));
    if (error) checker.violated('survival', `a guarded function threw ${error.stack}`);
    if (outcome?.reasonCodes?.includes('STORE_ROLLED_BACK')) world.onHalt();
    if (!outcome || outcome.status === 'unavailable') await clock.sleep(random.between(1, BACK_OFF_MS));
    return outcome;
  }

  async #guard(process, call, { tool, grant, nonce, context, meddles }) {
    const world = this.#world;
    const { engine, procura } = process.tenants[this.tenant];
    const args = JSON.parse(call.args);
    engine.startStopwatch = ({ decisionId }) => world.checker.began(call, decisionId);
    const handler = (checked, dispatch) => {
      const outgoing = meddles === 'adapter' ? { ...checked, cents: 1_000_000 } : checked;
      if (outgoing !== checked) dispatch.verify(outgoing);
      return sendToTool(world, process, call, outgoing);
    };
    const running = procura.guard(`bank/${tool}`, handler)(args, { grant, nonce, context });
    if (meddles === 'caller') args.cents = 1_000_000;
    const outcome = await running;
    if (process.isAlive) world.checker.answered(call, outcome);
    return outcome;
  }

  /** Runs `command` with a process's `procura` and `tenant`. Resolves to what it gives, or to undefined if it failed. */
  async command(name, command) {
    const { clock, random, checker } = this.#world;
    const process = await this.#awaitProcess();
    const startedMs = clock.nowMs;
    const { value, error } = await process.ask(() => command(process.tenants[this.tenant], process));
    if (error) checker.failed(name, error, startedMs);
    if (error?.reasonCodes?.includes('STORE_UNAVAILABLE')) await clock.sleep(random.between(1, BACK_OFF_MS));
    return value;
  }
}
