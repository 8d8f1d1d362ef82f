/**
 * Bundles the command line over what tsc wrote for it. Node spends most of a short command finding and reading modules,
 * and an MCP client waits for that each time it starts a gateway. The library is not bundled.
 */
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
/** One folder below dist/, as most modules are, so that a path from `import.meta.url` means what it did. */
const CHUNKS = 'bundle';

/** What every gateway loads. Cryptography, HTTP and the databases stay outside, where `npm update` can mend them. */
const BUNDLED = new Set([
  '@bufbuild/cel',
  '@bufbuild/protobuf',
  '@bufbuild/re2',
  'commander',
  'cross-spawn',
  'currency-codes',
  'fastest-levenshtein',
  'lossless-json',
  'lru-cache',
  'minimatch',
  'p-limit',
  'unbash',
  'yaml',
  'zod',
]);

/**
 * Each stage of a start is one file, with all that its modules import and no earlier stage has: a hook, any command,
 * a command that reads the configuration, starting a server, opening the store, deciding, and the stdio gateway.
 */
const STAGES = {
  hook: /gateways.agent.hook\.ts$/,
  commands: /(cli.program|util.package)\.ts$/,
  configuration: /deployment.(config.config|acceptance)\.ts$/,
  upstream: /gateways.mcp.upstream.connect\.ts$/,
  tenant: /deployment.tenant\.ts$/,
  engine: /src.engine.(engine|pipeline)\.ts$/,
  gateway: /gateways.mcp.stdio\.ts$/,
};

const isInstalled = (file) => /[\\/]node_modules[\\/]/.test(file);

function external(id, importer = '') {
  if (id.startsWith('.') || id.startsWith('\0') || isAbsolute(id) || isInstalled(importer)) return false;
  return !BUNDLED.has(/^(@[^/]+\/)?[^/]+/.exec(id)[0]);
}

const read = (...path) => readFileSync(join(...path), 'utf8');

/** A package without a licence file has its notices at the head of its modules, and the bundler drops comments. */
function noticeOf(folder, modules) {
  const { name, version, license } = JSON.parse(read(folder, 'package.json'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const texts =
    files.length > 0
      ? files.map((file) => read(folder, file))
      : modules.flatMap((id) => /^\/\/ Copyright.*\n(\/\/.*\n)*/.exec(read(id))?.[0].replace(/^\/\/ ?/gm, '') ?? []);
  return [`${name} ${version} (${license})`, ...new Set(texts.map((text) => text.trim()))].join('\n\n');
}

rmSync(join(ROOT, 'dist', CHUNKS), { recursive: true, force: true });
const { output } = await build({
  cwd: ROOT,
  input: 'src/cli/main.ts',
  platform: 'node',
  external,
  // A stage may hold a module that another command imports only when it needs it.
  checks: { ineffectiveDynamicImport: false },
  output: {
    // Names stay, so that a stack trace can be read.
    minify: { mangle: false },
    codeSplitting: { groups: Object.entries(STAGES).map(([name, test]) => ({ name, test })) },
    dir: 'dist',
    entryFileNames: 'cli/main.js',
    chunkFileNames: `${CHUNKS}/[name]-[hash].js`,
  },
});

// npm sets this bit only when it links, and a later build may write the file anew.
chmodSync(join(ROOT, 'dist/cli/main.js'), 0o755);

const packages = new Map();
for (const id of output.flatMap(({ moduleIds = [] }) => moduleIds).filter(isInstalled)) {
  const [folder] = /^.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id);
  packages.set(folder, [...(packages.get(folder) ?? []), id]);
}
const notices = Array.from(packages, ([folder, modules]) => noticeOf(folder, modules)).sort();
writeFileSync(join(ROOT, 'dist', CHUNKS, 'LICENSES.txt'), `${notices.join(`\n\n${'-'.repeat(80)}\n\n`)}\n`);
