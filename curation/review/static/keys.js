// Which key runs which command.

const PLAIN = {
  k: "keep",
  a: "accept",
  x: "exclude",
  delete: "exclude",
  f: "female",
  m: "male",
  l: "type",
  z: "undo",
  u: "undo",
  " ": "select",
  enter: "details",
  escape: "close",
  "[": "previousQueue",
  "]": "nextQueue",
  "?": "help",
};
const WITH_SHIFT = { ...PLAIN, k: "keepSoFar" };
const WITH_CONTROL = { a: "selectScreen", z: "undo" };
const MOVES = {
  arrowleft: { across: -1, down: 0 },
  arrowright: { across: 1, down: 0 },
  arrowup: { across: 0, down: -1 },
  arrowdown: { across: 0, down: 1 },
};

function actionFor(event, commands) {
  const key = event.key.toLowerCase();
  // Many keyboards make [ and ] with AltGr or Option, which also report Ctrl or Alt.
  if (key === "[" || key === "]") return event.metaKey ? null : commands[PLAIN[key]];
  if (event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return commands[WITH_CONTROL[key]];
  if (key in MOVES) return () => commands.move(MOVES[key], event.shiftKey);
  if (/^\d$/.test(key)) return () => commands.type(key);
  if (event.repeat) return null; // a key that is held down must not decide samples unseen
  return commands[(event.shiftKey ? WITH_SHIFT : PLAIN)[key]];
}

export function listenToKeys(commands) {
  addEventListener("keydown", (event) => {
    const isInControl = event.target.closest("input, select, dialog");
    const pressesButton = event.target.closest("button") && ["Enter", " "].includes(event.key);
    if (event.key === "Escape") event.target.blur();
    if (pressesButton || (isInControl && event.key !== "Escape")) return;
    const action = actionFor(event, commands);
    if (action) {
      event.preventDefault();
      action();
    }
  });
  addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (event.detail) button?.blur(); // after a click of the mouse, Space selects again
    commands[button?.dataset.command]?.();
  });
}
