// A student's edits. Each shader's are kept apart, and only typing, Reset, Undo and taking a solution write them.

/** How many earlier versions Undo can bring back. */
const KEPT_VERSIONS = 20;

/** @typedef {{text: string, mistakes?: string | null}} Version A text, and the switches that Reset turned off with it. */

class Draft {
  /** @param {string} original @param {string} [name] */
  constructor(original, name) {
    this.original = original;
    this.key = `${location.pathname} ${name ?? [...original].reduce((hash, it) => Math.imul(hash ^ it.charCodeAt(0), 16777619), 0)}`;
  }

  /** Read anew each time, since another tab may have written it. @returns {{text: string, earlier: Version[]}} */
  get stored() {
    const { text, earlier = [] } = kept.get(this.key) ?? {};
    return { text: text ?? this.original, earlier };
  }

  get text() {
    return this.stored.text;
  }

  /** @param {string} text @param {Version[]} earlier */
  store(text, earlier) {
    kept.set(this.key, { text: text === this.original ? null : text, earlier: earlier.slice(-KEPT_VERSIONS) });
  }

  /** Puts another text in its place, in a way that can be undone. @param {string} text @param {string | null} [mistakes] */
  replace(text, mistakes) {
    this.store(text, [...this.stored.earlier, { text: this.text, mistakes }]);
  }

  /** `seen` is what was typed over. If another tab has saved something else since, Undo brings that back. @param {string} text @param {string} seen */
  type(text, seen) {
    if (this.text === seen) this.store(text, this.stored.earlier);
    else this.replace(text);
  }

  /** Goes back a version. What it replaces goes to the far end, so that going on leads round to it again. */
  undo() {
    const { text, earlier } = this.stored, last = earlier[earlier.length - 1];
    const isKnown = text === this.original || earlier.some((version) => version.text === text);
    this.store(last.text, [...(isKnown ? [] : [{ text }]), ...earlier.slice(0, -1)]);
    return last;
  }
}
