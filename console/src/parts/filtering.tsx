/** What every form that filters a list has. */
import { Link, pathTo } from '../lib/router.tsx';

export function FilterButtons({
  page,
  isFiltered,
  isUnapplied,
}: {
  page: string;
  isFiltered: boolean;
  isUnapplied: boolean;
}) {
  return (
    <div className="buttons">
      <button type="submit" className={isUnapplied ? 'button primary' : 'button'}>
        Filter
      </button>
      {isFiltered && (
        <Link to={pathTo(page)} className="button quiet">
          Clear
        </Link>
      )}
    </div>
  );
}

export const Unapplied = ({ when }: { when: boolean }) => (
  <small role="status">{when && 'Not applied yet. Press Enter, or Filter.'}</small>
);

/** Wide enough to keep all the fields in view. */
export const isWide = (): boolean => matchMedia('(min-width: 761px)').matches;
