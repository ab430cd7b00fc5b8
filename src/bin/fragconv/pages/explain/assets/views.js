// The live page's pictures and figures. Each is made of what it is given, and keeps its size when there is no result.

const SHOWN_PASSES = 12;

/** @param {number[]} planes */
const joined = (planes) => Float32Array.from(planes.flatMap((index) => Array.from(plane(index).values)));

/** Those of the first batch entry. @param {Tensor} tensor @returns {Plane[]} */
function channelsOf({ dims: [, channels, height, width], strides, values }, most = Infinity, first = 0) {
  return upTo(Math.min(channels - first, most)).map((channel) => {
    const value = (/** @type {number} */ at) => values[(first + channel) * strides[1] + Math.floor(at / width) * strides[2] + (at % width) * strides[3]];
    return { width, height, values: new Float32Array(width * height).map((_, at) => value(at)) };
  });
}

/** As `heat_map::limit`, to two digits. @param {Float32Array} values */
function limitOf(values) {
  const sizes = values.map(Math.abs).filter((size) => size > 0 && size < Infinity).sort();
  return Number((sizes[Math.floor(sizes.length * 0.995)] ?? 1).toPrecision(2));
}

/** The layout of a plan's input or output. @param {Plan} plan @param {Transfer["do"]} kind @param {Float32Array} values @returns {Tensor} */
function tensorOf(plan, kind, values) {
  const { dims = [1, 0, 1, 1], strides = [] } = /** @type {Transfer | undefined} */ (plan.steps.find((step) => step.do === kind)) ?? {};
  return { dims, strides, values };
}

/** Which of its layer's channels each pass works on, and in words. @param {Plan} plan */
function describePasses(plan) {
  const all = passesOf(plan);
  let [channel, first] = [0, 0];
  return all.map((pass, index) => {
    if (pass.layer !== all[index - 1]?.layer) [channel, first] = [0, index];
    const ends = (/** @type {Pass} */ it) => it.uniforms.find(([name]) => name === "last_pass")?.[2];
    if (ends(pass) === undefined) {
      const [from, to] = pass.channels ?? [];
      first = index + 1;
      return { channel: from, words: from === undefined ? "" : from === to ? `channel ${from}` : `channels ${from} to ${to}` };
    }
    const steps = all.slice(first).findIndex(ends) + 1, told = { channel, words: `channel ${channel}, part ${index - first + 1} of ${steps}` };
    if (ends(pass)) [channel, first] = [channel + 1, index + 1];
    return told;
  });
}

/** What the pictures of one drawing of the page share: the result's size, and the pixel that is picked in it. */
class Gallery {
  /** @param {Tensor} wanted @param {Spot} spot @param {(spot: Spot) => void} pick */
  constructor({ dims: [, , height, width] }, spot, pick) {
    this.width = width;
    this.height = height;
    this.spot = spot;
    this.pick = pick;
  }

  /** @param {HTMLElement} [shown] Without it, the box is empty. */
  box(shown = el("div.plane.empty")) {
    // A long thin map would be a line or a tower.
    shown.style.aspectRatio = String(Math.max(0.5, Math.min(6, this.width / this.height)));
    return shown;
  }

  /** A picture that lies over the result, at whatever scale. @param {{width: number, height: number}} size @param {(on: OnPoint) => HTMLElement} paint */
  pickable({ width, height }, paint, channel = this.spot.channel) {
    const { x, y } = this.spot, marker = el("i.marker");
    const shown = paint((x, y, pressed) => pressed && this.pick({ x: Math.floor(x * this.width / width), y: Math.floor(y * this.height / height), channel }));
    Object.assign(marker.style, { left: `${(x + 0.5) / this.width * 100}%`, top: `${(y + 0.5) / this.height * 100}%` });
    if (channel === this.spot.channel) shown.append(marker);
    return this.box(shown);
  }

  /** @param {Plane} shown @param {number} limit @param {number} [channel] */
  map(shown, limit, channel) {
    return this.pickable(shown, (on) => picture(shown, limit, on), channel);
  }

  /** Grey or colour, from black at `low` to white at `high`. @param {Tensor} tensor @param {number[]} order @param {number[]} range */
  photo(tensor, order, [low, high]) {
    const planes = channelsOf(tensor), lanes = order.map((channel) => planes[channel % planes.length].values);
    const colourAt = (/** @type {number} */ at) =>
      (lanes.every((lane) => Number.isFinite(lane[at])) ? lanes.map((lane) => (lane[at] - low) / (high - low) * 255) : [255, 0, 255]);
    return this.pickable(planes[0], (on) => painting(planes[0], colourAt, on));
  }

  /** The texel of a picture that lies under the picked pixel. @param {Plane} shown */
  under(shown) {
    return [Math.floor(this.spot.x * shown.width / this.width), Math.floor(this.spot.y * shown.height / this.height)];
  }
}

/** @param {string} caption @param {HTMLElement} shown */
const figure = (caption, shown) => el("figure", el("figcaption", caption), shown);

/** @param {string} id @param {string} title @param {HTMLElement[]} figures @param {number} [limit] */
function showRow(id, title, figures, limit) {
  const key = el("div.key", el("h3", title), limit ? legend("", short(limit)) : "");
  byId(id).replaceChildren(key, el(figures.length > 1 ? "div.row" : "div.row.lone", ...figures));
  byId(id).className = figures.length > 1 ? "wide" : "";
}

/** The values that are black and white, if the model makes a picture of a picture. @param {Subject} subject @param {Tensor[]} ends */
function pictureRange({ prepare }, [input, output]) {
  const [scale, across] = [2, 3].map((axis) => output.dims[axis] / input.dims[axis]);
  if (!prepare || ![input, output].every(({ dims }) => [1, 3].includes(dims[1])) || scale !== across || !Number.isInteger(scale)) return null;
  const liesIn = (/** @type {number[]} */ [low, high]) => [input, output].every(({ values }) =>
    limitOf(values) > high / 8 && values.every((value) => value > low - (high - low) / 4 && value < high + (high - low) / 4));
  return [[0, 1], [-1, 1], [0, 255]].find(liesIn) ?? null;
}

/** The input, the result, what it should be, and their difference. @param {Subject} subject @param {Plan} plan @param {Gallery} gallery @param {Comparison} [comparison] */
function showResult(subject, plan, gallery, comparison) {
  const ends = [tensorOf(plan, "upload", subject.input), tensorOf(plan, "download", subject.reference)], [input, wanted] = ends;
  const [channels, range, limit] = [wanted.dims[1], pictureRange(subject, ends), limitOf(wanted.values)];
  const most = channels <= 8 ? 8 : 4, first = gallery.spot.channel - (gallery.spot.channel % most);
  const some = channels > most ? `, ${Math.min(most, channels - first)} of ${channels} channels` : "";
  /** @param {Float32Array | undefined} values @param {number} limit */
  const maps = (values, limit) => channelsOf({ ...wanted, values: values ?? wanted.values }, most, first).map((shown, at) =>
    figure(channels > 1 ? `channel ${first + at}` : "", values ? gallery.map(shown, limit, first + at) : gallery.box()));
  /** @param {string} id @param {string} title @param {Tensor} tensor @param {Float32Array} [values] */
  const showPhoto = (id, title, tensor, values) => showRow(id, `${title}, ${tensor.dims[3]}×${tensor.dims[2]}`,
    [figure("", values && range ? gallery.photo({ ...tensor, values }, subject.colours ?? [0, 1, 2], range) : gallery.box())]);

  const got = comparison?.got, target = subject.exercise ? "Target" : "Expected";
  if (range) {
    showPhoto("input", "Input", input, input.values);
    showPhoto("result", "Result", wanted, got);
    showPhoto("target", target, wanted, wanted.values);
  } else {
    const inputs = channelsOf(input, 4), scale = limitOf(input.values), ofAll = input.dims[1] > 4 ? `, 4 of ${input.dims[1]} channels` : "";
    showRow("input", `Input${ofAll}`, inputs.map((shown, at) => figure(subject.exercise ? LANES[at] : `channel ${at}`, gallery.map(shown, scale))), scale);
    const own = Math.max(limit, got ? limitOf(got) / 2 : 0);
    showRow("result", `${subject.exercise ? "Your result" : "Result"}${some}`, maps(got, own), own);
    showRow("target", `${target}${some}`, maps(wanted.values, limit), limit);
  }
  showRow("difference", `Difference${some}`, maps(comparison?.errors, comparison?.limit ?? 1), comparison?.limit ?? 1);
  byId("scales").textContent = `The difference is the result minus ${subject.exercise ? "the target" : "what is expected"}, on a scale of its own. ` +
    "Each scale ends short of the rarest extremes, which get the colour of its end and would otherwise leave the rest dark.";
}

/** @param {Plan} plan @param {number} chosen @param {Gallery} gallery @param {(pass: number) => void} choose @param {Run} [run] */
function showPasses(plan, chosen, gallery, choose, run) {
  const passes = passesOf(plan), first = chosen - (chosen % SHOWN_PASSES), told = describePasses(plan);
  const hadFocus = byId("strip").contains(document.activeElement);
  /** @param {Plane | null | undefined} shown */
  const small = (shown) => gallery.box(shown ? picture(shown, limitOf(shown.values)) : undefined);
  const buttons = upTo(Math.min(SHOWN_PASSES, passes.length - first)).map((at) => {
    const { channel, words } = told[first + at], label = el("span", el("b", `${first + at + 1}`), channel === undefined ? "" : ` ch ${channel}`);
    return Object.assign(el("button", small(run?.seen[at].after), label), {
      ariaLabel: `Pass ${first + at + 1} ${words}`,
      ariaCurrent: first + at === chosen ? "step" : null,
      onclick: () => choose(first + at),
    });
  });
  byId("strip").replaceChildren(...buttons);
  if (passes.length > SHOWN_PASSES) byId("strip").append(...upTo(SHOWN_PASSES - buttons.length).map(() => el("div.spare", gallery.box(), "-")));
  if (hadFocus) buttons[chosen - first].focus({ preventScroll: true });

  // A tuned engine's texels do not lie as the picture's pixels do.
  /** @param {Plane | null | undefined} shown */
  const large = (shown) => (shown && passes[chosen].quad && passes[chosen].layers.length === 1 ? gallery.map(shown, limitOf(shown.values)) : small(shown));
  const { before, after } = run?.seen[chosen - first] ?? {};
  byId("pass-view").replaceChildren(figure(run && !before ? "No accumulator" : "Accumulator before", large(before)), figure("Framebuffer after", large(after)));
}

/**
 * The terms of the built-in layer's sum at the picked pixel, from the inputs and the weights, above what the GPU wrote.
 * @param {Subject} subject @param {Plan} plan @param {number} chosen @param {Gallery} gallery @param {Run} [run]
 */
function showSum(subject, plan, chosen, gallery, run) {
  const { side = 0, passes: recorded } = recording.story ?? {}, { x, y, channel } = gallery.spot, pass = passesOf(plan)[chosen];
  const { before, after } = run?.seen[chosen % SHOWN_PASSES] ?? {}, isWhole = !pass.quad || pass.layers.length > 1;
  /** @param {Plane | null | undefined} shown */
  const read = (shown) => (shown ? texel(shown, gallery.under(shown)[0], gallery.under(shown)[1]) : undefined);
  const terms = recorded ? (isWhole ? recorded.filter((it) => it.output === channel) : [recorded[chosen]]) : [];
  const inputs = terms.length > 0 ? channelsOf(tensorOf(plan, "upload", subject.input)) : [], bias = terms.at(-1)?.bias ?? null;
  /** @type {[string, number | undefined][]} */
  const rows = terms.flatMap((it) => it.inputs).map((it) => [`input ${it.channel} ∗ its kernel`, dot(texelsUnder(inputs[it.channel], side, x, y), it.kernel)]);
  if (!isWhole && (before || !run)) rows.unshift(["accumulator", read(before)]);
  const sum = () => rows.reduce((sum, [, value]) => sum + (value ?? 0), 0);
  if (bias !== null) {
    rows.push(["bias", bias]);
    rows.push([sum() < 0 ? "ReLU lifts the sum to zero" : "ReLU", run && Math.max(-sum(), 0)]);
  }
  if (terms.length > 0) rows.push(["these add up to", run && sum()]);
  rows.push(["the GPU wrote", isWhole ? run && read(channelsOf(run.output, 1, channel)[0]) : read(after)]);
  const lines = rows.map(([label, value]) => el(/^the/.test(label) ? "tr.total" : "tr", el("td", label), el("td", value === undefined ? "no result" : signed(value, 4))));
  const [column, row] = after && !isWhole ? gallery.under(after) : [x, y];
  byId("sum").replaceChildren(el("h3", `${isWhole ? `Channel ${channel}` : `Pass ${chosen + 1}`} at x = ${column}, y = ${row}`), el("table", ...lines));
  byId("sum").hidden = isWhole && terms.length === 0;
}
