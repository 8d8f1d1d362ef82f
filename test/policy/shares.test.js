/** Windows' paths on a network share, under Node's own Windows functions and a made-up disk. */
import { expect, test, vi } from 'vitest';
import { locatePath } from '../../src/resolve/file.ts';
import { fileSegments, pathOfSegments } from '../../src/resolve/paths.ts';

const looked = vi.hoisted(() => []);

vi.mock('node:path', async (original) => (await original()).win32);
vi.mock('node:url', async (original) => {
  const url = await original();
  return { ...url, fileURLToPath: (text) => url.fileURLToPath(text, { windows: true }) };
});
vi.mock('node:fs', async (original) => {
  const exists = (path) => looked.push(path) > 0 && !path.includes('new');
  const native = (path) => {
    if (exists(path)) return path;
    throw Object.assign(new Error('missing'), { code: 'ENOENT' });
  };
  const statSync = (path) => (exists(path) ? { isDirectory: () => true, isSymbolicLink: () => false } : undefined);
  return { ...(await original()), realpathSync: { native }, existsSync: exists, statSync, lstatSync: statSync };
});

const base = String.raw`\\nas\work\app`;

test.each([base, String.raw`C:\UNC\app`])('%s comes back from its segments', (path) => {
  expect(pathOfSegments(fileSegments(path))).toBe(path);
});

test("a path on the project's share is a resource, whether or not it exists", () => {
  for (const text of [String.raw`src\new.ts`, '//nas/work/app/src/new.ts', 'file://nas/work/app/src/new.ts'])
    expect(locatePath(text, { base, ownFiles: [] })).toEqual({
      value: String.raw`${base}\src\new.ts`,
      resources: [{ uri: 'file:///UNC/nas/work/app/src/new.ts', segments: expect.any(Array) }],
    });
});

test('any other share, and any device, is forbidden without a look at it', () => {
  looked.length = 0;
  for (const text of [String.raw`\\other\c$\a`, String.raw`\\nas\home\a`, String.raw`\\?\C:\a`, String.raw`\\.\pipe\a`])
    expect(locatePath(text, { base, ownFiles: [] }).resources).toMatchObject([
      { forbidden: expect.stringContaining('network share') },
    ]);
  expect(looked).toEqual([]);
});
