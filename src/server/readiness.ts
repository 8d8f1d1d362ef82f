import { randomBytes } from 'node:crypto';
import type { Deployment } from '../deployment/deployment.ts';
import { SECOND_MS } from '../util/time.ts';

const PROBE = 'probe';
const WRITE_EVERY_MS = SECOND_MS;
/** More than a call writes. A disk that is too full for calls still has room for a few bytes. */
const AFTER_FAILURE_BYTES = 256 * 1024;

/** Whether the store would take a call. A standby and a full disk both answer reads, so it writes. */
export class Readiness {
  readonly #deployment: Deployment;
  #wroteAtMs = -Infinity;
  #failures = 0;

  constructor(deployment: Deployment) {
    this.#deployment = deployment;
  }

  async check(timeoutMs: number): Promise<'ready' | 'halted' | 'failing' | 'keyless'> {
    const { store, history, keys } = this.#deployment;
    const { failures } = history;
    try {
      await history.look(timeoutMs);
      if (history.era.isHalted) return 'halted';
      if (failures > this.#failures || performance.now() - this.#wroteAtMs >= WRITE_EVERY_MS) {
        const bytes = randomBytes(failures > this.#failures ? AFTER_FAILURE_BYTES : 8);
        await store.replaceSetting(PROBE, await store.setting(PROBE), bytes.toString('base64'));
        [this.#wroteAtMs, this.#failures] = [performance.now(), failures];
      }
      if (!(await keys.areCurrent())) return 'keyless';
      return store.isReadOnly ? 'failing' : 'ready';
    } catch {
      this.#wroteAtMs = -Infinity;
      return 'failing';
    }
  }
}
