import { LRUCache } from 'lru-cache';
import { isList, isObject, type Json, type JsonObject } from '../base/json.ts';
import type { Reply } from '../enforce/call.ts';
import { type Message, objectAt, type Request, withResult } from './jsonrpc.ts';

/** The id of the task that a tool answered with in place of a result, in either generation's form. */
export function taskIdOf(result: JsonObject | undefined): string | undefined {
  const id =
    result?.resultType === 'task' ? result.taskId : result?.content ? undefined : objectAt(result, 'task')?.taskId;
  return typeof id === 'string' ? id : undefined;
}

interface Watched {
  end(reply: Reply<undefined>): void;
  progress(): void;
}

/** A task is a call that is still running. It is settled when the client's own polling shows how it ended. */
export class Tasks {
  readonly #watched = new LRUCache<string, Watched>({ max: 10_000, dispose: ({ end }) => end({ ended: 'lost' }) });

  watch(taskId: string, progress: () => void): Promise<Reply<undefined>> {
    return new Promise((end) => this.#watched.set(taskId, { end, progress }));
  }

  /** A client may ask only about tasks that its own checked calls began. */
  has(taskId: Json | undefined): boolean {
    return typeof taskId === 'string' && this.#watched.has(taskId);
  }

  /** Takes in a task's status, from a reply or a notification. */
  note(task: JsonObject | undefined): void {
    const watched = typeof task?.taskId === 'string' ? this.#watched.get(task.taskId) : undefined;
    if (task?.status === 'cancelled') watched?.end({ ended: 'cancelled' });
    else if (task?.status === 'failed' || objectAt(task, 'result')?.isError === true) {
      watched?.end({ ended: 'error_reply', error: undefined });
    } else if (task?.status === 'completed') watched?.end({ ended: 'succeeded', value: undefined });
    else watched?.progress();
  }

  /** Takes in the reply to a `tasks/` request, and returns it as the client may see it. */
  observe({ method, params }: Request, reply: Message): Message {
    const result = objectAt(reply.value, 'result');
    if (!result) return reply;
    if (method === 'tasks/result') this.note({ taskId: params?.taskId ?? null, status: 'completed', result });
    else if (method !== 'tasks/list') this.note(result);
    else if (isList(result.tasks)) {
      return withResult(reply, {
        ...result,
        tasks: result.tasks.filter((task) => isObject(task) && this.has(task.taskId)),
      });
    }
    return reply;
  }

  /** The server has ended, and its tasks with it. */
  clear(): void {
    this.#watched.clear();
  }
}
