// A menu of the built-in models and one of the user's own.

import type { UpscaleOptions } from "../lib/index.js";
import { el, onFiles } from "./dom.js";

export class ModelMenu {
  #file?: File;
  #chosen = "built-in";
  readonly #own = el("option", { value: "own", hidden: true, disabled: true });

  constructor(private readonly menu: HTMLSelectElement, private readonly onChange: () => void) {
    const input = el("input", { type: "file", hidden: true, id: `${menu.id}-file` });
    menu.append(new Option("Built in", "built-in"), new Option("Built in, fast", "fast"), this.#own, new Option("An ONNX file…", "choose"));
    document.body.append(input);
    onFiles(input, ([file]) => this.use(file));
    menu.addEventListener("change", (event) => {
      event.stopPropagation();
      if (menu.value !== "choose") return this.#choose(menu.value);
      menu.value = this.#chosen;
      input.click();
    });
  }

  use(file: File): void {
    this.#file = file;
    Object.assign(this.#own, { text: file.name, hidden: false, disabled: false });
    this.#choose("own");
  }

  #choose(value: string): void {
    this.menu.value = this.#chosen = value;
    this.onChange();
  }

  get options(): UpscaleOptions {
    return this.#chosen === "own" ? { model: this.#file } : { fast: this.#chosen === "fast" };
  }
}
