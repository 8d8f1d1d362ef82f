/**
 * Brings a store of format 1 or 2 up to date, in small commits. Each also moves a row that says how far the upgrade has
 * got, and does nothing if another has moved it. So a process can be killed at any point, and several can start at once.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { byId } from '../../ledger/books.ts';
import type { Upgrading } from '../../ledger/rows/upkeep.ts';
import type { Journal } from '../../store/journal.ts';
import { UPGRADED } from '../../store/migrations.ts';
import type { Store } from '../../store/store.ts';
import { warn } from '../../util/text.ts';
import { SECOND_MS } from '../../util/time.ts';
import { Committer } from '../committer.ts';
import { extendIndex } from '../log-index/blocks.ts';
import { STEPS, type Upgraded } from './steps.ts';

const START: Upgrading = { id: 'upgrade', step: 0, done: 0, after: '' };

/** How long a process leaves the work to another that is ahead of it. */
const YIELD_MS = 250;
const [FIRST_REPORT_MS, REPORT_EVERY_MS] = [SECOND_MS, 5 * SECOND_MS];

export async function upgrade(store: Store, journal: Journal, timeoutMs: number): Promise<void> {
  const tenants = await store.tenants();
  // If another process has finished meanwhile, some of these may be new.
  if ((await store.setting(UPGRADED)) !== undefined) return;
  const progress = new Progress();
  for (const [index, tenant] of tenants.entries()) {
    const whose = tenants.length > 1 ? `tenant ${index + 1} of ${tenants.length}, ` : '';
    const report = (step: number, text: string) =>
      progress.report(`${whose}step ${step} of ${STEPS.length + 1}, ${text}`);
    await upgradeTenant({ store, journal, config: { tenant }, size: await store.logSize(tenant) }, timeoutMs, report);
  }
  await store.setting(UPGRADED, 'yes');
  progress.end();
}

async function upgradeTenant(tenant: Upgraded, timeoutMs: number, report: (step: number, text: string) => void) {
  await extendIndex(tenant, (reached) => {
    report(1, `indexed ${counted(reached)} of ${counted(tenant.size)} records`);
    return false;
  });
  const committer = new Committer(tenant.journal, tenant.config.tenant, timeoutMs);
  const read = byId('marks', START.id);
  const stored = () =>
    committer.run({ reads: [read], apply: (books) => (books.get('marks', START.id) ?? START) as Upgrading });
  for (let at = await stored(), step = STEPS[at.step]; step; step = STEPS[at.step]) {
    const { reads, apply, count, after } = await step.next(tenant, at);
    const next = after === undefined ? { ...START, step: at.step + 1 } : { ...at, done: at.done + count, after };
    const isOurs = await committer.run({
      reads: [read, ...reads],
      apply(books) {
        const current = (books.get('marks', START.id) ?? START) as Upgrading;
        if (current.step !== at.step || current.after !== at.after) return false;
        apply(books);
        books.put('marks', next);
        return true;
      },
    });
    const total = step.of === 'records' ? ` of ${counted(tenant.size)}` : '';
    report(at.step + 2, `read ${counted(at.done + count)}${total} ${step.of}`);
    at = isOurs ? next : await sleep(YIELD_MS).then(stored);
  }
}

const counted = (count: number): string => count.toLocaleString('en');

/** Says nothing of an upgrade that is over before anyone wonders. */
class Progress {
  #dueAtMs = performance.now() + FIRST_REPORT_MS;
  #hasSpoken = false;

  report(text: string): void {
    if (performance.now() < this.#dueAtMs) return;
    if (!this.#hasSpoken) warn('upgrading the store. If this is interrupted, the next start goes on from there.');
    warn(`upgrading: ${text}`);
    [this.#dueAtMs, this.#hasSpoken] = [performance.now() + REPORT_EVERY_MS, true];
  }

  end(): void {
    if (this.#hasSpoken) warn('the store is upgraded.');
  }
}
