import { useMutation, useQueryClient } from '@tanstack/react-query';
import { useRef } from 'react';
import { ApiError, isRefusal } from '../lib/api.ts';
import { useIsOverdue } from '../lib/clock.ts';
import { Notice } from './layout.tsx';
import { Problem } from './loaded.tsx';
import { toast } from './toast.tsx';

/**
 * A change on the server. It resolves to the words that announce it, and every view is then read again. It is sent once,
 * unless it fails.
 */
export function useChange<Input = void>(change: (input: Input) => Promise<string>) {
  const client = useQueryClient();
  // A second click can come before the button is drawn as disabled.
  const isSent = useRef(false);
  const { mutate, error, isPending, isSuccess, reset } = useMutation({
    mutationFn: (input: Input) => change(input).catch(sayUnrecorded),
    onSuccess: toast,
    onError() {
      isSent.current = false;
    },
    onSettled: () => void client.invalidateQueries(),
  });
  function send(input: Input, onSuccess = () => {}) {
    if (!isSent.current) mutate(input, { onSuccess });
    isSent.current = true;
  }
  return { send, error, isPending, isSuccess, reset };
}

function sayUnrecorded(error: ApiError): never {
  throw isRefusal(error) ? new ApiError(error.status, `This was not recorded.\n${error.message}`) : error;
}

/** Why a change was refused, or that its answer is overdue. */
export function Progress({ error, isPending }: { error: Error | null; isPending: boolean }) {
  return useIsOverdue(isPending) ? (
    <div role="alert">
      <Notice tone="warn" title="There is no answer yet">
        The change may still be made. If you leave, look whether it was before you try again.
      </Notice>
    </div>
  ) : (
    <Problem error={error} />
  );
}
