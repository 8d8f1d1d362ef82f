/** Module hooks that load other source in place of one module's. */
let replaced;

export function initialize(module) {
  replaced = module;
}

export function load(url, context, next) {
  return url === replaced.url ? { format: 'module', source: replaced.source, shortCircuit: true } : next(url, context);
}
