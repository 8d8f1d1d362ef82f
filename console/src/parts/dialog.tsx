import {
  type ComponentProps,
  type KeyboardEvent,
  type ReactNode,
  type SubmitEvent,
  useEffect,
  useId,
  useRef,
  useState,
} from 'react';
import { plainly } from '../lib/messages.ts';
import { Button, isPausing, usePauseAfter } from './button.tsx';
import { Progress, useChange } from './change.tsx';

/** The text of a form's field, or undefined if it is blank. */
export type Entered = (name: string) => string | undefined;

export function enteredIn(form: HTMLFormElement): Entered {
  const data = new FormData(form);
  return (name) => data.getAll(name).join('\n').trim() || undefined;
}

interface Props {
  title: string;
  /** The words on the button that submits. Without them, it can only be closed. */
  action?: string;
  isDangerous?: boolean;
  isReady?: boolean;
  error?: Error | null;
  isBusy?: boolean;
  /** Stands in place of Cancel. */
  onBack?: (() => void) | undefined;
  onSubmit?(entered: Entered): void;
  onClose(): void;
  children: ReactNode;
}

/** What may lie around the button that opens a dialog, from the nearest. */
const SURROUNDINGS = ['tr', '[tabindex]', 'section, header', 'main'];

/** Tab goes on from there, and Enter finds nothing to press. */
function restOn(place: HTMLElement | null | undefined): void {
  if (!place) return;
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

/** A change often takes away what had the focus. It then stays in the dialog, or goes to where that was opened. */
function useModal(isBusy: boolean) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    const around = SURROUNDINGS.map((selector) => document.activeElement?.closest<HTMLElement>(selector));
    dialog.current?.showModal();
    return () => {
      if (document.activeElement === document.body) restOn(around.find((each) => each?.isConnected));
    };
  }, []);
  useEffect(() => {
    const isLost = !(document.activeElement as HTMLElement | null)?.offsetParent;
    if (isLost && !isBusy && dialog.current?.open) restOn(dialog.current.querySelector('form'));
  }, [isBusy]);
  return dialog;
}

/** The Enter that brought a step up does not answer it too, whether it is held down or doubled. */
function useDeliberateEnter(step: string) {
  /** Where the step began, until something is typed. */
  const start = useRef<Element>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each step begins anew
  useEffect(() => {
    start.current = document.activeElement;
  }, [step]);
  function onInput() {
    start.current = null;
  }
  function onKeyDown(event: KeyboardEvent) {
    const isDoubled = isPausing() && event.target === start.current;
    if (event.key === 'Enter' && (event.repeat || isDoubled)) event.preventDefault();
  }
  return { onInput, onKeyDown };
}

export function Dialog({ title, action, isDangerous, isReady = true, error = null, isBusy = false, ...rest }: Props) {
  const dialog = useModal(isBusy);
  const titleId = useId();
  const problem = error && new Error(plainly(error.message, dialog.current?.querySelector('form')));
  usePauseAfter(action ?? title);
  const keys = useDeliberateEnter(action ?? title);

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    rest.onSubmit?.(enteredIn(event.currentTarget));
  }

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={rest.onClose}>
      <form onSubmit={submit} {...keys}>
        <h2 id={titleId}>{title}</h2>
        <div className="dialog-body stack">{rest.children}</div>
        <div className="dialog-foot">
          <Progress error={problem} isPending={isBusy} />
          <div className="buttons">
            <Button onClick={rest.onBack ?? (() => dialog.current?.close())}>
              {rest.onBack ? 'Back' : action ? 'Cancel' : 'Close'}
            </Button>
            {action && (
              <Button type="submit" look={isDangerous ? 'danger' : 'primary'} disabled={!isReady || isBusy}>
                {action}
              </Button>
            )}
          </div>
        </div>
      </form>
    </dialog>
  );
}

type Confirming = Omit<Props, 'onSubmit' | 'error' | 'isBusy'> & { change(entered: Entered): Promise<string> };

/** Asks before a change, and stays open with the reason if it is refused. */
export function Confirm({ change, ...dialog }: Confirming) {
  const { send, error, isPending } = useChange(change);
  const submit = (entered: Entered) => send(entered, dialog.onClose);
  return <Dialog {...dialog} error={error} isBusy={isPending} onSubmit={submit} />;
}

type Labelled = { label: string; hint?: string | undefined; name: string };

function Control({ label, hint, children }: Omit<Labelled, 'name'> & { children(ids: object): ReactNode }) {
  const id = useId();
  return (
    <div className="control">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export const Input = ({ label, hint, ...input }: Labelled & ComponentProps<'input'>) => (
  <Control label={label} hint={hint}>
    {(ids) => <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...ids} {...input} />}
  </Control>
);

export const Lines = ({ label, hint, ...input }: Labelled & ComponentProps<'textarea'>) => (
  <Control label={label} hint={hint}>
    {(ids) => <textarea rows={2} {...ids} {...input} />}
  </Control>
);

export const Select = ({ label, hint, ...select }: Labelled & ComponentProps<'select'>) => (
  <Control label={label} hint={hint}>
    {(ids) => <select {...ids} {...select} />}
  </Control>
);

/** A radio button or a checkbox. */
export const Choice = ({ label, hint, ...input }: Labelled & ComponentProps<'input'>) => (
  <label className="choice">
    <input {...input} />
    <span>
      {label}
      {hint && <small>{hint}</small>}
    </span>
  </label>
);

interface Opening {
  name: ReactNode;
  look?: string;
  /** Whether the button is offered. An open dialog outlasts it, so that it can say what became of its answer. */
  when?: boolean;
  children(close: () => void): ReactNode;
}

/** A button, and the dialog that it opens. */
export function Opens({ name, look = '', when = true, children }: Opening) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      {when && (
        <Button look={look} onClick={() => setOpen(true)}>
          {name}
        </Button>
      )}
      {isOpen && children(() => setOpen(false))}
    </>
  );
}
