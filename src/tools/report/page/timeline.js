// The timeline's view, pins and read-out, and the mouse, touch and keys that move them.

class Timeline {
  // A mark is {seconds, label, title, classes, action}.
  constructor(report, lanes, marks) {
    this.data = report.timeline;
    this.times = report.timeline.seconds;
    this.lanes = lanes;
    this.length = Math.max(report.seconds, this.times[this.times.length - 1], 0.001);
    this.shortest = Math.min(this.length, Math.max(0.01, (4 * this.length) / 4096));
    this.start = 0;
    this.end = this.length;
    this.cursor = null;
    this.located = null;
    this.chart = byId("chart");
    this.pins = marks
      .map((mark) => ({ ...mark, seconds: clamp(mark.seconds, 0, this.length) }))
      .sort((a, b) => a.seconds - b.seconds);
    for (const pin of this.pins) {
      pin.element = button(`button.pin.${pin.classes}`, pin.action, pin.label);
      Object.assign(pin.element, { title: pin.title, tabIndex: -1 });
    }
    fill(byId("pins"), this.pins.map((pin) => pin.element));
    this.showLegend();
    this.listenToPointer();
    this.listenToWheel();
    this.listenToKeys();
    this.draw();
    new ResizeObserver(() => this.draw()).observe(byId("track"));
  }

  get span() {
    return this.end - this.start;
  }

  get zoomed() {
    return this.span < this.length * (1 - 1e-9);
  }

  x(seconds) {
    return MARGIN + clamp((seconds - this.start) / this.span, 0, 1) * (this.right - MARGIN);
  }

  secondsAt(event) {
    const x = event.clientX - this.chart.getBoundingClientRect().left;
    return this.start + clamp((x - MARGIN) / (this.right - MARGIN), 0, 1) * this.span;
  }

  inView(seconds) {
    return known(seconds) && seconds >= this.start && seconds <= this.end;
  }

  // Shows `span` seconds, with `seconds` at that fraction of the width.
  show(seconds, fraction, span) {
    span = clamp(span, this.shortest, this.length);
    this.start = clamp(seconds - fraction * span, 0, this.length - span);
    this.end = this.start + span;
    this.draw();
  }

  zoom(factor, around = this.inView(this.cursor) ? this.cursor : this.start + this.span / 2) {
    this.show(around, (around - this.start) / this.span, this.span * factor);
  }

  pan(fraction) {
    this.show(this.start, -fraction, this.span);
  }

  reset() {
    this.located = null;
    this.show(0, 0, this.length);
  }

  locate(seconds) {
    this.cursor = this.located = clamp(seconds, 0, this.length);
    this.show(this.cursor, 0.5, this.length / 5);
    byId("timeline").scrollIntoView({ block: "nearest" });
    this.chart.focus({ preventScroll: true });
  }

  draw() {
    this.right = Math.max(this.chart.clientWidth, 2 * MARGIN);
    this.extent = drawPlot(byId("plot"), this.data, this.lanes, this);
    this.drawPins();
    this.drawCursor();
    const ends = [this.start, this.end].map((seconds) => formatTime(seconds, this.span / 100));
    byId("range").textContent = this.zoomed ? ends.join(" to ") : "";
    byId("timeline").classList.toggle("zoomed", this.zoomed);
    byId("zoom-out").disabled = byId("zoom-reset").disabled = !this.zoomed;
    byId("thumb").style.left = `${(100 * this.start) / this.length}%`;
    byId("thumb").style.width = `${(100 * this.span) / this.length}%`;
  }

  drawPins() {
    const stem = (classes, seconds) => {
      const d = `M${Math.round(this.x(seconds)) - 0.5} ${PINS_HEIGHT - 5}V${this.extent.bottom}`;
      shape(byId("plot"), "path", classes, { d });
    };
    for (const pin of this.pins) pin.element.hidden = !this.inView(pin.seconds);
    const shown = this.pins.filter((pin) => !pin.element.hidden);
    // Neighbours make way for each other to the right, and then back from the right edge.
    let free = 0;
    for (const pin of shown) {
      pin.width = pin.element.offsetWidth;
      pin.left = Math.max(free, this.x(pin.seconds) - pin.width / 2);
      free = pin.left + pin.width + 2;
    }
    free = this.right;
    for (const pin of shown.reverse()) {
      const left = Math.min(pin.left, free - pin.width);
      pin.element.style.left = `${left}px`;
      free = left - 2;
      stem("stem", pin.seconds);
    }
    if (this.inView(this.located)) stem("stem located", this.located);
  }

  drawCursor() {
    const [cursor, readout] = [byId("cursor"), byId("readout")];
    cursor.hidden = readout.hidden = !this.inView(this.cursor);
    if (cursor.hidden) return;
    fill(readout, this.describe(this.cursor));
    const x = this.x(this.cursor);
    const width = readout.offsetWidth;
    cursor.style.left = `${Math.round(x) - 1}px`;
    readout.style.left = `${Math.max(0, x + 14 + width > this.right ? x - 14 - width : x + 14)}px`;
    readout.style.top = `${this.extent.top}px`;
  }

  describe(seconds) {
    const i = pointAt(this.times, seconds);
    const phase = this.data.phases.find(({ start, end }) => start <= seconds && seconds <= end);
    const row = (colour, label, value) =>
      make("div.entry", swatch(colour), make("span", label), make("span.number", value));
    const waits = this.data.waited_seconds ?? [];
    const length = this.times[i] - pointStart(this.times, i);
    const waited = Math.min((waits[i] ?? 0) - (waits[i - 1] ?? 0), length);
    const heading = make(
      "div",
      make("b", formatTime(seconds, this.span / 500)),
      " ",
      phase && make("span.quiet", formatMoment(phase.step, phase.phase)),
    );
    const groups = this.lanes.map((lane) =>
      make(
        "div.group",
        lane.series.map(({ colour, label, values }) => row(colour, label, lane.format(values[i]))),
        lane.id === "traffic" && row("none", "Waiting", formatShare(waited, length)),
      ),
    );
    return [heading, ...groups];
  }

  showLegend() {
    const series = new Map();
    for (const one of this.lanes.flatMap((lane) => lane.series)) {
      if (!series.has(one.colour)) series.set(one.colour, one.label);
    }
    const phases = PHASES.filter((name) => this.data.phases.some(({ phase }) => phase === name));
    fill(
      byId("legend"),
      [...series].map(([colour, label]) => make("span", swatch(colour), label)),
      phases.map((name) => make("span.phase", swatch(name), name)),
    );
  }

  moveCursor(seconds) {
    this.cursor = seconds;
    this.drawCursor();
  }

  listenToPointer() {
    const { chart } = this;
    const [selection, track] = [byId("selection"), byId("track")];
    let anchor = null;
    const endDrag = () => {
      anchor = null;
      selection.hidden = true;
    };
    chart.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || event.target.closest(".pin")) return;
      anchor = this.secondsAt(event);
      chart.setPointerCapture(event.pointerId);
      this.moveCursor(anchor);
    });
    chart.addEventListener("pointermove", (event) => {
      this.moveCursor(this.secondsAt(event));
      if (!known(anchor)) return;
      const [from, to] = [this.x(anchor), this.x(this.cursor)];
      selection.hidden = Math.abs(to - from) < 5;
      selection.style.left = `${Math.min(from, to)}px`;
      selection.style.width = `${Math.abs(to - from)}px`;
    });
    chart.addEventListener("pointerup", (event) => {
      const seconds = this.secondsAt(event);
      if (!selection.hidden) this.show((anchor + seconds) / 2, 0.5, Math.abs(seconds - anchor));
      endDrag();
      this.moveCursor(this.secondsAt(event));
    });
    chart.addEventListener("pointercancel", endDrag);
    // A finger leaves as it lifts, and its read-out should stay.
    chart.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.moveCursor(null);
    });
    chart.addEventListener("blur", () => this.moveCursor(null));
    chart.addEventListener("dblclick", () => this.reset());

    const slide = (event) => {
      const { left, width } = track.getBoundingClientRect();
      this.show(((event.clientX - left) / width) * this.length, 0.5, this.span);
    };
    track.addEventListener("pointerdown", (event) => {
      track.setPointerCapture(event.pointerId);
      slide(event);
    });
    track.addEventListener("pointermove", (event) => {
      if (track.hasPointerCapture(event.pointerId)) slide(event);
    });

    byId("zoom-in").addEventListener("click", () => this.zoom(0.5));
    byId("zoom-out").addEventListener("click", () => this.zoom(2));
    byId("zoom-reset").addEventListener("click", () => this.reset());
  }

  // The page still scrolls past the chart: on its way through, and when there is no zoom to undo.
  listenToWheel() {
    let scrolled = -Infinity;
    addEventListener("wheel", (event) => {
      if (!event.defaultPrevented) scrolled = event.timeStamp;
    });
    const turn = (event) => {
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
      const [across, down] = [event.deltaX * unit, event.deltaY * unit];
      const pans = event.shiftKey || Math.abs(across) > Math.abs(down);
      if (event.timeStamp - scrolled < 300 || (!this.zoomed && (pans || down > 0))) return;
      event.preventDefault();
      if (pans) this.pan((across || down) / this.right);
      else this.zoom(Math.exp(down / (event.ctrlKey ? 100 : 400)), this.secondsAt(event));
      this.moveCursor(this.secondsAt(event));
    };
    this.chart.addEventListener("wheel", turn, { passive: false });
  }

  // Takes the cursor to that time, and the view along with it.
  goTo(seconds) {
    this.cursor = clamp(seconds, 0, this.length);
    if (this.inView(this.cursor)) this.drawCursor();
    else this.show(this.cursor, this.cursor < this.start ? 0.1 : 0.9, this.span);
  }

  listenToKeys() {
    const step = (direction, far) => {
      const from = this.inView(this.cursor) ? this.cursor : direction > 0 ? this.start : this.end;
      this.goTo(from + (direction * this.span) / (far ? 10 : 100));
    };
    const actions = new Map([
      ["ArrowLeft", (event) => step(-1, event.shiftKey)],
      ["ArrowRight", (event) => step(1, event.shiftKey)],
      ["Home", () => this.goTo(0)],
      ["End", () => this.goTo(this.length)],
      ["+", () => this.zoom(0.5)],
      ["=", () => this.zoom(0.5)],
      ["-", () => this.zoom(2)],
      ["0", () => this.reset()],
      ["Escape", () => this.reset()],
    ]);
    this.chart.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !actions.has(event.key)) return;
      event.preventDefault();
      actions.get(event.key)(event);
    });
  }
}
