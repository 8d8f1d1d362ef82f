// Node's `fetch` ignores the proxy's variables, and so could reach nothing. Each Node in the sandbox loads this first.
const original = globalThis.fetch;
const DISPATCHER = Symbol.for('undici.globalDispatcher.1');

// An older Node could not load undici.
if (Number.parseInt(process.versions.node, 10) >= 20 && typeof original === 'function') {
  globalThis.fetch = function fetch(...args) {
    // A program that has set a dispatcher of its own, as a test does, keeps it.
    if ((Reflect.get(globalThis, DISPATCHER)?.constructor.name ?? 'Agent') === 'Agent') {
      const { EnvHttpProxyAgent, setGlobalDispatcher }: typeof import('undici') = require('undici');
      setGlobalDispatcher(new EnvHttpProxyAgent());
    }
    return original(...args);
  };
}
