/** Does one piece of work at a time, in the order of the calls. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();

  add<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    // The queue must not keep a large result alive.
    this.#last = result.then(() => {}, () => {});
    return result;
  }
}

let channel: MessageChannel | undefined;
const waiting: (() => void)[] = [];

function nextTask(): Promise<void> {
  if (!channel) {
    channel = new MessageChannel();
    channel.port1.onmessage = () => waiting.shift()?.();
  }
  channel.port2.postMessage(null);
  return new Promise((resolve) => waiting.push(resolve));
}

/** Lets the page have a turn, during a wait that has lasted so long. */
export async function turn(waitedMs: number): Promise<void> {
  // Asking without a pause would take a core from a software renderer. But a hidden page's timers fire once a second.
  if (waitedMs > 0.5 && !globalThis.document?.hidden) await new Promise((resolve) => setTimeout(resolve, 1 + waitedMs / 50));
  // This also keeps the next timer from counting as a nested one, which would take 4 ms.
  await nextTask();
}
