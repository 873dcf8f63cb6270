// Dragging, pinching and the wheel, for both the image and the 3D view.

/** Calls `drag(across, down, event)`, and `zoom(factor, [x, y])` with the point within the element. */
export function gestures(element, { drag, zoom }) {
  const pointers = new Map();
  const within = ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, within(event));
  });
  element.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), within(event)];
    if (!before) return;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, now);
    if (!other) return drag(now[0] - before[0], now[1] - before[1], event);
    const apart = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
    zoom(apart(now) / apart(before), other);
  });
  element.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), within(event)); // a trackpad's pinch sets ctrlKey
    },
    { passive: false },
  );
  return within;
}

/** Give a canvas one pixel for each of the screen's. Returns its size in CSS pixels. */
export function fitToScreen(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const wanted = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== wanted[0] || canvas.height !== wanted[1]) [canvas.width, canvas.height] = wanted;
  return [width, height];
}
