import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

const KEYGEN = new URL('../../dist/util/crypto.js', import.meta.url);

// A deadlock stops timers too, so it takes another process. The small heap makes collections fall inside exports.
test.each(['P-256', 'Ed25519'])('a new %s key can be exported while garbage is collected', (curve) => {
  const script = `
    import { newPrivateKey } from ${JSON.stringify(KEYGEN)};
    const curves = new Set();
    for (let keys = 0; keys < 200; keys++) {
      const key = newPrivateKey('${curve}');
      for (let exports = 0; exports < 100; exports++) curves.add(key.export({ format: 'jwk' }).crv);
    }
    console.log(...curves);`;
  const { stdout, signal } = spawnSync(
    process.execPath,
    ['--max-semi-space-size=1', '--input-type=module', '--eval', script],
    { encoding: 'utf8', timeout: 25_000, killSignal: 'SIGKILL' },
  );
  expect({ stdout, signal }).toEqual({ stdout: `${curve}\n`, signal: null });
});
