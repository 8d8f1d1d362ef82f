/** Draws each ratio that has a target, from the JSON of `npm run -s bench -- --json`. */
import { readFileSync, writeFileSync } from 'node:fs';

const [input, output = new URL('../docs/performance.svg', import.meta.url)] = process.argv.slice(2);
if (!input) {
  console.error('Usage: node bench/chart.js RESULTS.json [CHART.svg]');
  process.exit(2);
}

const [WIDTH, MARGIN, TOP, ROW] = [880, 16, 84, 30];
const PLOT = { left: 400, right: 690 };

/** It paints its own ground, because the page around it need not follow the system's colour scheme. */
const STYLE = `
  svg { --ground: #fff; --ink: #1f2328; --soft: #59636e; --rule: #d1d9e0; --met: #0969da; --missed: #bc4c00 }
  @media (prefers-color-scheme: dark) {
    svg { --ground: #0d1117; --ink: #f0f6fc; --soft: #9198a1; --rule: #3d444d; --met: #4493f8; --missed: #f0883e }
  }
  text { font: 13px system-ui, sans-serif; fill: var(--ink, #1f2328) }
  .ground { fill: var(--ground, #fff) }
  .strong { font-weight: 600 }
  .soft { font-size: 12px; fill: var(--soft, #59636e) }
  .rule { stroke: var(--rule, #d1d9e0) }
  .mark { stroke: var(--ink, #1f2328); stroke-width: 1.5 }
  .met { fill: var(--met, #0969da) }
  .missed { fill: var(--missed, #bc4c00) }`;

/** What each benchmark's ratios are of, in the order in which it gives them. */
const LABELS = {
  B1: ['Steps 1 to 5 / the fastest policy engine'],
  B1a: ['The rules alone / the fastest policy engine'],
  B2: ['10,000 rules and 100,000 grants / ten of each'],
  B3: ['A chain of 8, not cached / Biscuit'],
  B4: ['A guarded call / two bare commits'],
  B5: ['Calls a second on SQLite / bare commits'],
  B6: ['Calls a second on PostgreSQL / bare commits'],
  B7: ['A call through the gateway / relay and commits', 'The same with masks / without them'],
  B8: [
    "The gateway's start at 10 rules / the server's",
    "The gateway's start at 1,000 rules / the server's",
    'The same with the policy in JSON',
  ],
  B9: ['Time after a million calls / 100,000', 'Memory after a million calls / 100,000', 'Gateway memory / 150 MB'],
  B10: ['Time for a million records / 100,000', 'Memory to export them', 'Memory to verify them'],
  B11: ['CPU a call through the HTTP gateway / a bare proxy'],
  B12: ['A hook call / cc-safety-net'],
  B13: ['Everyday commands that are stopped / 2%'],
  B14: [
    'The last minute of a million records / 100,000',
    'One decision among them',
    "The console's first chart of them",
  ],
};

const escaped = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** How many times better than its target a ratio is, whichever way the target points. */
const marginOf = (value, { atMost, atLeast }) => (atMost ? atMost / Math.max(value, 0.01) : value / atLeast);

const { machine, results } = JSON.parse(readFileSync(input, 'utf8'));
const bars = results.flatMap(({ id, ratios }) =>
  ratios.filter(({ target }) => target).map((ratio, index) => ({ id, label: LABELS[id]?.[index], ...ratio })),
);
if (bars.length === 0) throw new Error(`${input} has no ratio with a target`);

const doublings = bars.flatMap(({ lowest, highest, target }) =>
  [lowest, highest].map((value) => Math.log2(marginOf(value, target))),
);
const [first, last] = [Math.floor(Math.min(-1, ...doublings)), Math.ceil(Math.max(1, ...doublings))];
const xOf = (margin) =>
  Math.round(PLOT.left + ((Math.log2(margin) - first) / (last - first)) * (PLOT.right - PLOT.left));
const bottom = TOP + bars.length * ROW;

const text = (x, y, content, className = '', anchor = 'start') =>
  `<text x="${x}" y="${y}" class="${className}" text-anchor="${anchor}">${escaped(content)}</text>`;

const line = (x1, y1, x2, y2, className) => `<line x1="${x1}" y1="${y1}" x2="${x2}" y2="${y2}" class="${className}"/>`;

function gridline(doubling) {
  const x = xOf(2 ** doubling);
  const label = doubling === 0 ? 'target' : `${2 ** Math.abs(doubling)}×`;
  return [line(x, TOP, x, bottom, doubling === 0 ? 'mark' : 'rule'), text(x, TOP - 6, label, 'soft', 'middle')];
}

function bar({ id, name, label = name, value, lowest, highest, target, isMet }, index) {
  const y = TOP + (index + 0.5) * ROW;
  const [x, from, to] = [value, lowest, highest].map((each) => xOf(marginOf(each, target)));
  const verdict = isMet ? 'met' : 'missed';
  const width = Math.max(1, Math.abs(x - xOf(1)));
  return [
    text(MARGIN, y + 4, id, 'strong'),
    text(MARGIN + 36, y + 4, label),
    `<rect x="${Math.min(x, xOf(1))}" y="${y - 8}" width="${width}" height="16" class="${verdict}"/>`,
    line(from, y, to, y, 'mark'),
    text(PLOT.right + 66, y + 4, `${value.toFixed(2)}×`, 'strong', 'end'),
    text(PLOT.right + 78, y + 4, target.atMost ? `≤ ${target.atMost}` : `≥ ${target.atLeast}`, 'soft'),
    text(WIDTH - MARGIN, y + 4, verdict, `strong ${verdict}`, 'end'),
  ];
}

const heading = `${bars.filter(({ isMet }) => isMet).length} of ${bars.length} ratios meet their target`;
const height = bottom + 36;
const parts = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
  `<title>${heading}</title>`,
  `<style>${STYLE}\n</style>`,
  `<rect width="${WIDTH}" height="${height}" rx="6" class="ground"/>`,
  text(MARGIN, 26, heading, 'strong'),
  text(MARGIN, 44, 'A bar is the median round, and a line the range of all rounds.', 'soft'),
  text(xOf(1) - 12, TOP - 24, '← worse', 'soft', 'end'),
  text(xOf(1) + 12, TOP - 24, 'better →', 'soft'),
  text(PLOT.right + 66, TOP - 6, 'ratio', 'soft', 'end'),
  text(PLOT.right + 78, TOP - 6, 'target', 'soft'),
  ...Array.from({ length: last - first + 1 }, (_, index) => gridline(first + index)),
  ...bars.map(bar),
  text(MARGIN, bottom + 22, machine, 'soft'),
  '</svg>\n',
];
writeFileSync(output, parts.flat().join('\n'));
