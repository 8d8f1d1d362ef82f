/** A task is a call that is still running. It is settled by the first message that shows how it ended. */
import { LRUCache } from 'lru-cache';
import { type Outcome, replyIn } from '../../engine/outcome.ts';
import { type Reply, type ReplyTerms, readReply } from '../../engine/reply.ts';
import { isList, isObject, type Json, type JsonObject } from '../../util/json.ts';
import { type Message, objectAt, type Request, withResult, written } from './jsonrpc.ts';
import { telling, wordsOf } from './outcome.ts';

/** Each generation's name for the notification of a task's status. */
export const TASK_NOTIFICATIONS = new Set<Json | undefined>(['notifications/tasks/status', 'notifications/tasks']);

/** The id of the task that a tool answered with in place of a result, in either generation's form. */
export function taskIdOf(result: JsonObject | undefined): string | undefined {
  const id =
    result?.resultType === 'task' ? result.taskId : result?.content ? undefined : objectAt(result, 'task')?.taskId;
  return typeof id === 'string' ? id : undefined;
}

interface Task {
  readonly decisionId: string;
  readonly terms: ReplyTerms;
  /** Its call, until the task ends. Kept any longer, it would keep the result in memory. */
  call: { settle(reply: Reply<Message>): Promise<Outcome>; progress(): void } | undefined;
  /** Whether its call was left on hold, once that is on record. */
  isHeld?: Promise<boolean>;
  hasFailed?: true;
}

/** What a task's status says of how its call ended. Undefined while it runs. */
function endingOf(status: JsonObject | undefined, message: Message): Reply<Message> | undefined {
  if (status?.status === 'cancelled') return { ended: 'cancelled', error: message };
  if (status?.status === 'failed' || objectAt(status, 'result')?.isError === true)
    return { ended: 'error_reply', error: message };
  return status?.status === 'completed' ? { ended: 'succeeded', value: message } : undefined;
}

export class Tasks {
  readonly #tasks = new LRUCache<string, Task>({ max: 10_000, dispose: ({ call }) => call?.settle({ ended: 'lost' }) });

  watch(taskId: string, task: Task): void {
    this.#tasks.set(taskId, task);
  }

  /** A client may ask only about tasks that its own checked calls began. */
  has(taskId: Json | undefined): boolean {
    return typeof taskId === 'string' && this.#tasks.has(taskId);
  }

  /** Takes in a notification of a task's status, and gives `send` what the client may see of it. */
  notified(notification: Message, send: (text: string) => void): void {
    const status = objectAt(notification.value, 'params');
    const task = this.#find(status?.taskId);
    const reading = task && note(task, status, notification);
    if (reading) void reading.then((outcome) => send((replyIn(outcome) as Message).text));
    else send(notification.text);
  }

  /** Takes in the reply to a `tasks/` request, and returns it as the client may see it. */
  async answered({ method, params }: Request, reply: Message): Promise<Message> {
    const given = objectAt(reply.value, 'result');
    if (method === 'tasks/list') {
      if (!given || !isList(given.tasks)) return reply;
      const tasks = given.tasks.filter((task) => isObject(task) && this.has(task.taskId));
      return withResult(reply, { ...given, tasks });
    }
    const stated = given?.taskId === params?.taskId ? given : undefined;
    const status = given && method === 'tasks/result' ? { status: 'completed', result: given } : stated;
    const task = this.#find(params?.taskId);
    const outcome = task && (await note(task, status, reply));
    if (!outcome) return reply;
    const passed = replyIn(outcome) as Message;
    if (outcome.status !== 'outcome_unknown' || !task.terms.canHold) return passed;

    const result = objectAt(passed.value, 'result');
    if (method === 'tasks/result' || !result) return written(telling(outcome, passed.value));
    const { text, meta } = wordsOf(outcome);
    const statusMessage = typeof result.statusMessage === 'string' ? `${text} ${result.statusMessage}` : text;
    const _meta = { ...objectAt(result, '_meta'), ...meta };
    return written({ ...passed.value, result: { ...telling(outcome, result), statusMessage, _meta } });
  }

  /** The server has ended, and its tasks with it. */
  clear(): void {
    this.#tasks.clear();
  }

  #find(taskId: Json | undefined): Task | undefined {
    return typeof taskId === 'string' ? this.#tasks.get(taskId) : undefined;
  }
}

/** The outcome that carries a message about a task. Undefined while the task runs. */
function note(task: Task, status: JsonObject | undefined, message: Message): Promise<Outcome> | undefined {
  const ending = endingOf(status, message);
  if (ending && ending.ended !== 'succeeded') task.hasFailed = true;
  if (!task.call) return readAfterEnd(task, message);
  if (!ending) return void (status && task.call.progress());

  const settled = task.call.settle(ending);
  task.call = undefined;
  task.isHeld = settled.then((outcome) => outcome.status === 'outcome_unknown' && task.terms.canHold);
  // A call that had timed out has an outcome with no reply in it.
  return settled.then((outcome) => (replyIn(outcome) ? outcome : readAfterEnd(task, message)));
}

/** A client may fetch a result after a status has settled its call, and more than once. The engine reads each copy. */
async function readAfterEnd({ decisionId, terms, isHeld, hasFailed }: Task, message: Message): Promise<Outcome> {
  const reply: Reply<Message> =
    (await isHeld) && hasFailed ? { ended: 'lost', error: message } : { ended: 'succeeded', value: message };
  return readReply(decisionId, reply, terms, false).outcome;
}
