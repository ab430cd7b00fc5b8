// The list of pictures, which are enlarged one after another.

import type { UpscaleOptions } from "../lib/index.js";
import { inBackground } from "./background.js";
import { compare, startComparing } from "./compare.js";
import { byId, el, onFiles, sentence, short } from "./dom.js";
import { ModelMenu } from "./models.js";
import type { Order } from "./tasks.js";

const denoise = byId<HTMLSelectElement>("denoise");
const models = new ModelMenu(byId("model"), changeChoices);
const jobs: Job[] = [];
/** The one that is compared, or will be once it is done. */
let chosen: Job | undefined;
let isWorking = false;

function order(file: File): Order {
  const scale = Number(byId<HTMLSelectElement>("scale").value) || undefined;
  const options = { ...models.options, scale, denoise: denoise.disabled ? undefined : denoise.value } as UpscaleOptions;
  return { file, options, isJpeg: byId<HTMLSelectElement>("format").value === "jpg" };
}

class Job {
  /** What it waits to be done with. */
  order?: Order;
  #running?: AbortController;
  #result?: Parameters<typeof compare>[0];
  readonly #original: string;
  readonly #status = el("p", { role: "status" });
  readonly #progress = el("progress", { ariaLabel: "Progress" });
  readonly #save = el("a", { className: "button main" }, "Save");
  readonly #show = el("button", { onclick: () => choose(this, true) }, "Compare");
  readonly #cancel = el("button", { onclick: () => this.#end("Cancelled.") }, "Cancel");
  readonly #again = el("button", { onclick: () => this.queue() }, "Try again");
  readonly row: HTMLElement;

  constructor(private readonly file: File) {
    this.#original = URL.createObjectURL(file);
    const remove = el("button", { onclick: () => this.#remove() }, "Remove");
    const buttons = el("div", { className: "buttons" }, this.#save, this.#show, this.#cancel, this.#again, remove);
    this.row = el("li", { className: "card" }, el("b", {}, file.name), this.#status, this.#progress, buttons);
  }

  /** Drops any work and any result. */
  #end(status: string, isFault = false): void {
    this.#running?.abort();
    if (this.#result) URL.revokeObjectURL(this.#result.after);
    this.order = this.#running = this.#result = undefined;
    this.#tell(status, isFault);
    if (chosen === this) choose(this);
  }

  #tell(status: string, isFault = false): void {
    Object.assign(this.#status, { textContent: status, className: isFault ? "bad" : "" });
    const isDue = Boolean(this.order ?? this.#running), hadFocus = this.row.contains(document.activeElement);
    this.#save.hidden = this.#show.hidden = !this.#result;
    [this.#progress.hidden, this.#cancel.hidden, this.#again.hidden] = [!this.#running, !isDue, isDue || Boolean(this.#result)];
    if (hadFocus) this.row.querySelector<HTMLElement>(".buttons > :not([hidden])")?.focus({ preventScroll: true });
  }

  #remove(): void {
    this.#end("");
    URL.revokeObjectURL(this.#original);
    this.row.remove();
    jobs.splice(jobs.indexOf(this), 1);
    if (chosen === this) choose(jobs.at(-1));
  }

  queue(): void {
    this.#end("");
    this.order = order(this.file);
    this.#tell("Waiting.");
    void work();
  }

  async run(order: Order): Promise<void> {
    const [{ signal }, start] = [(this.#running = new AbortController()), performance.now()];
    this.order = undefined;
    this.#progress.removeAttribute("value");
    this.#tell("Enlarging…");
    const onProgress = (done: number, total: number): void => void (this.#progress.value = done / (total + 1));
    try {
      const { file, from, to, notes } = await inBackground("enlarge", order, { signal, onProgress });
      signal.throwIfAborted();
      [this.#running, this.#result] = [undefined, { before: this.#original, after: URL.createObjectURL(file), size: to }];
      const download = `${this.file.name.replace(/\.[^.]*$/, "")}-${to.join("x")}.${order.isJpeg ? "jpg" : "png"}`;
      Object.assign(this.#save, { href: this.#result.after, download });
      this.#tell([`${from.join("×")} to ${to.join("×")} in ${short((performance.now() - start) / 1e3)} s.`, ...notes].join(" "));
      // A picture that failed is not waited for.
      if (!chosen || chosen === this || !(chosen.#result ?? chosen.order)) choose(this);
    } catch (error) {
      if (!signal.aborted) this.#end(sentence(error), true);
    }
  }

  show(): void {
    compare(this.#result);
  }
}

async function work(): Promise<void> {
  if (isWorking) return;
  isWorking = true;
  // Pictures that are queued together start from the chosen one.
  await Promise.resolve();
  for (let job; (job = chosen?.order ? chosen : jobs.find((job) => job.order))?.order;) await job.run(job.order);
  isWorking = false;
}

function choose(job: Job | undefined, bringIntoView = false): void {
  chosen = job;
  for (const { row } of jobs) row.ariaCurrent = row === job?.row ? "true" : null;
  if (job) job.show();
  else compare();
  if (bringIntoView) byId("compare").scrollIntoView({ block: "nearest" });
}

/** Only the chosen picture is done again, so that no other result is lost. */
function changeChoices(): void {
  denoise.disabled = Boolean(models.options.model);
  denoise.title = denoise.disabled ? "Only the built-in model has levels of denoising" : "";
  chosen?.queue();
}

/** An ONNX file becomes the model. */
export function addFiles(files: File[]): void {
  const isModel = (file: File): boolean => /\.onnx$/i.test(file.name);
  const added = files.filter((file) => !isModel(file)).map((file) => new Job(file));
  jobs.push(...added);
  byId("jobs").append(...added.map((job) => job.row));
  if (added.length > 0) choose(added[0]);
  files.filter(isModel).forEach((file) => models.use(file));
  added.forEach((job) => job.queue());
}

export function startEnlarging(): void {
  startComparing();
  onFiles(byId("pictures"), addFiles);
  byId("choices").onchange = changeChoices;
}
