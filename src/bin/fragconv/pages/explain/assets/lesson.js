// A lesson's page: colours its code, and marks what has been solved.

for (const pre of document.querySelectorAll("pre")) fillCode(pre, pre.textContent, !pre.querySelector(".language-sh, .language-text"));

function markSolved() {
  for (const mark of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-exercises]"))) {
    const names = (mark.dataset.exercises ?? "").split(" "), solved = names.filter((name) => kept.get(`solved ${name}`)).length;
    mark.textContent = solved === 0 ? "" : solved === names.length ? "✓ solved" : `${solved} of ${names.length} solved`;
  }
}

markSolved();
followStorage(markSolved);
