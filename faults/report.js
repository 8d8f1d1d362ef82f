const counts = (title, entries) => [
  `  ${title}`,
  ...Object.entries(entries).map(([name, count]) => `    ${count.toLocaleString('en').padStart(9)}  ${name}`),
];

/** A campaign's report, for a person. */
export function describe({ version, seed, removed, seconds, faults, figures, violations, shortfalls, passed }) {
  return [
    `${version}, seed ${seed}${removed ? `, without the guard ${removed}` : ''}: ${seconds} s`,
    ...counts('Faults', faults),
    ...counts('Work', figures),
    '  Checks',
    ...Object.entries(violations).flatMap(([name, { count, examples }]) => [
      `    ${(count === 0 ? 'held' : `${count} ×`).padStart(9)}  ${name}`,
      ...examples.map((example) => `                 ${example}`),
    ]),
    ...(shortfalls.length > 0 ? [`  Too little happened. There were no: ${shortfalls.join('; ')}.`] : []),
    passed ? '  Passed' : '  FAILED',
  ].join('\n');
}
