/** Each outlook may ask the systems of record, so it is a view of its own, and is paced. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '../../engine/engine.ts';
import { type Outlook, outlookOf } from '../../engine/outlook.ts';
import { describeOutlook } from '../../engine/outlook-words.ts';
import { boundedCache, getOrInsert, sharing } from '../../util/cache.ts';
import { factChangesOf } from './fields.ts';
import { seesAllApprovals, type Viewer, visibleApproval } from './viewer.ts';

/** Between two evaluations of one request. Whoever asks sooner waits, and shares the next. */
const GAP_MS = 500;

const pacers = new WeakMap<Engine, (id: string) => Promise<Outlook | undefined>>();

function paced(engine: Engine) {
  const latest = boundedCache<{ atMs: number }>(1000);
  return sharing(async (id) => {
    await sleep(Math.max(0, (latest.get(id)?.atMs ?? -Infinity) + GAP_MS - performance.now()));
    latest.set(id, { atMs: performance.now() });
    const row = await engine.tenant.approval(id);
    return row && outlookOf(engine, row);
  });
}

export type OutlookView = Awaited<ReturnType<typeof outlookView>>;

export async function outlookView(engine: Engine, viewer: Viewer, id: string) {
  const approval = await visibleApproval(engine.tenant, viewer, id);
  const outlook = await getOrInsert(pacers, engine, () => paced(engine))(id);
  if (!outlook) return null;
  return {
    would: outlook.would,
    text: describeOutlook(outlook, seesAllApprovals(viewer)),
    changes: factChangesOf(approval, 'changes' in outlook ? outlook.changes : []),
  };
}
