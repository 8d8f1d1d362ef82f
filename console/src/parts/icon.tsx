const RING = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18Z';

const PATHS = {
  inbox:
    'M3 13h5l1.5 3h5l1.5-3h5M3 13l2.6-7a1.5 1.5 0 0 1 1.4-1h10a1.5 1.5 0 0 1 1.4 1L21 13v5a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2Z',
  tree: 'M4 3h8v5H4ZM13 10h7v4h-7ZM13 17h7v4h-7ZM8 8v9a2 2 0 0 0 2 2h3M8 12h5',
  pulse: 'M3 12h4l3-8 4 16 3-8h4',
  banknote: 'M3 6h18v12H3ZM12 9.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM6.5 12v.01M17.5 12v.01',
  pause: `${RING}M10 9v6M14 9v6`,
  shield: 'M12 3l8 3v6c0 4.5-3.2 7.7-8 9-4.8-1.3-8-4.5-8-9V6ZM9 12l2.2 2.2L15 10',
  key: 'M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM11.3 12.3 20 3.5M16.5 7l3 3',
  person: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM4.5 20.5c.8-3.3 3.7-5 7.5-5s6.7 1.7 7.5 5',
  agent: 'M6 8h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2v-8a2 2 0 0 1 2-2ZM12 8V4M9 13v2M15 13v2',
  check: 'M5 12.5l4.5 4.5L19 7.5',
  cross: 'M6 6l12 12M18 6 6 18',
  minus: 'M7 12h10',
  plus: 'M12 5v14M5 12h14',
  right: 'M9 6l6 6-6 6',
  left: 'M15 6l-6 6 6 6',
  arrow: 'M4 12h15M14 7l5 5-5 5',
  clock: `${RING}M12 7.5V12l3 2`,
  info: `${RING}M12 11v5M12 8v.01`,
  warning: 'M10.3 4.5a2 2 0 0 1 3.4 0l7.5 12.5a2 2 0 0 1-1.7 3h-15a2 2 0 0 1-1.7-3ZM12 9.5v4M12 16.5v.01',
  eye: 'M2.5 12S6 5.5 12 5.5 21.5 12 21.5 12 18 18.5 12 18.5 2.5 12 2.5 12ZM12 9.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5Z',
  search: 'M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14ZM16 16l4.5 4.5',
  download: 'M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14',
  undo: 'M8 5 4 9l4 4M4 9h10a5.5 5.5 0 0 1 0 11h-4',
  repeat: 'M17 3l3 3-3 3M4 11V9a3 3 0 0 1 3-3h13M7 21l-3-3 3-3M20 13v2a3 3 0 0 1-3 3H4',
  terminal: 'M5 7l5 5-5 5M12 18h7',
  file: 'M7 3h7l5 5v11a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2ZM14 3v5h5',
  pen: 'M4 20l1-4L16.5 4.5l3 3L8 19ZM14 7l3 3',
  globe: `${RING}M3 12h18M12 3c4 5 4 13 0 18-4-5-4-13 0-18Z`,
  leave: 'M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4-4 4',
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Brand() {
  return (
    <span className="brand">
      <svg viewBox="0 0 32 32" aria-hidden="true">
        <rect width="32" height="32" rx="8" />
        <path d="M11 24V9h6.5a4.75 4.75 0 0 1 0 9.5H15" />
      </svg>
      Procura
    </span>
  );
}
