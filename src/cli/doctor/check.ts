import { ProcuraError } from '../../util/errors.ts';

/** One line of the doctor's report. What is `unguarded` may be the person's choice, so it fails nothing. */
export interface Check {
  readonly guard: string;
  readonly result: 'passed' | 'failed' | 'unguarded' | 'skipped';
  /** What was found, and what to do about it. */
  readonly detail: string;
}

const as =
  (result: Check['result']) =>
  (guard: string, detail: string): Check => ({ guard, result, detail: detail.trim().replaceAll('\n', ' ') });

export const passed = as('passed');
export const failed = as('failed');
export const unguarded = as('unguarded');
export const skipped = as('skipped');

/** A refusal on the way is that guard's failure, and the other guards are still tried. */
export async function trying(guard: string, work: () => Check[] | Promise<Check[]>): Promise<Check[]> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof ProcuraError)) throw error;
    return [failed(guard, error.message)];
  }
}
