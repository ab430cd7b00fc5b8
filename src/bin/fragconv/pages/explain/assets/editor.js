// A shader editor: a see-through textarea over a coloured and numbered copy of its text.

class Editor {
  /** @param {(text: string, before: string) => void} onChange */
  constructor(onChange) {
    /** @type {HTMLTextAreaElement} */
    this.area = byId("source");
    /** @type {HTMLElement} */
    this.copy = byId("coloured");
    this.text = "";
    /** @type {string | undefined} */
    this.name = undefined;
    this.area.oninput = () => {
      onChange(this.area.value, this.text);
      this.text = this.area.value;
      this.paint([]);
    };
  }

  /** A shader of another `name` is shown from its `main`, since what matters most comes last. @param {string} text @param {string} name */
  show(text, name) {
    if (this.area.value !== text) this.area.value = text;
    this.text = text;
    this.paint([]);
    if (this.name === name) return;
    this.name = name;
    const main = /** @type {HTMLElement[]} */ ([...this.copy.children]).find((line) => line.textContent.startsWith("void main"));
    byId("editor").scrollTop = (main?.offsetTop ?? 0) - 60;
  }

  /** @param {number[]} wrong */
  paint(wrong) {
    const lines = this.area.value.split("\n");
    this.copy.replaceChildren(...lines.map((text, index) => el(wrong.includes(index + 1) ? "div.wrong" : "div", ...coloured(text || " "))));
  }

  /** Lists a compiler's messages. Each that names a line marks it, and leads there. @param {ReturnType<typeof complaints>} messages */
  complain(messages) {
    this.paint(messages.map(({ line }) => line));
    byId("errors").replaceChildren(...messages.slice(0, 4).map(({ line, text }) =>
      (line ? Object.assign(el("button", `Line ${line}: ${text}`), { onclick: () => this.select(line - 1) }) : el("p", text))));
  }

  /** @param {number} line */
  select(line) {
    const lines = this.area.value.split("\n"), start = lines.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
    this.area.focus({ preventScroll: true });
    this.area.setSelectionRange(start, start + (lines[line]?.length ?? 0));
    this.copy.children[line]?.scrollIntoView({ block: "nearest" });
  }
}
