// What the page knows, and its talk with the server.
export const view = {
  state: {pods: [], nodes: []},
  // selected is a pod's key. It is kept in the address, so that a reload keeps it too.
  selected: new URLSearchParams(location.hash.slice(1)).get('pod'),
  detail: null,
  // shown has how many items of each expanded list are drawn.
  shown: new Map(),
  // knownPods, while set, makes the next pod that is not among them the selected one.
  knownPods: null,
  problem: '',
  offline: '',
  deleted: '',
};

export const keyOf = (pod) => `${pod.namespace}/${pod.name}`;
export const selectedPod = () => view.state.pods.find((pod) => keyOf(pod) === view.selected);
export const podQuery = ({namespace, name}) => new URLSearchParams({namespace, name});

let draw = () => {};
export function onChange(listener) {
  draw = listener;
}

// Nothing moves under a pressed button, since a click counts only if it ends where it began.
let pressed = false;
addEventListener('pointerdown', () => (pressed = true), true);
for (const type of ['pointerup', 'pointercancel', 'click', 'contextmenu', 'blur']) {
  addEventListener(type, (event) => release(event), type !== 'blur');
}

function release(event) {
  if (pressed && event.type !== 'click') {
    setTimeout(redraw);
  }
  pressed = false;
}

export function redraw() {
  if (!pressed) {
    draw();
  }
}

export async function api(method, path, body, headers) {
  const reply = await fetch(`api/${path}`, {method, body, headers});
  if (!reply.ok && reply.status !== 304) {
    throw Object.assign(new Error((await reply.text()).trim()), {status: reply.status});
  }
  return reply;
}

// act makes a change, and reports whether it was made. If not, the page says why.
export async function act(...call) {
  try {
    await api(...call);
    view.problem = '';
  } catch (error) {
    view.problem = error.message;
  }
  redraw();
  refresh();
  return view.problem === '';
}

// After a deletion, something else slides under the pointer. The rest of a double click must not hit that.
const doubleClickMs = 600;
const lastDeletion = {};

export async function remove(event, kind, name, query) {
  const isRepeat = event.detail > 1 || event.timeStamp - lastDeletion[kind] < doubleClickMs;
  if (isRepeat) {
    return;
  }
  lastDeletion[kind] = event.timeStamp;
  view.deleted = `Deleted the ${kind} ${name}.`;
  await act('DELETE', `${kind}?${query}`);
}

export function select(pod) {
  view.selected = pod ? keyOf(pod) : null;
  history.replaceState(null, '', pod ? `#${new URLSearchParams({pod: view.selected})}` : location.pathname);
  redraw();
  loadDetail(pod);
}

let detailTurn = 0;
let detailShown = 0;
async function loadDetail(pod) {
  const mine = ++detailTurn;
  let detail = null;
  try {
    detail = pod && (await (await api('GET', `pod?${podQuery(pod)}`)).json());
  } catch {
    // The pod has just gone, and the next state will say so.
  }
  if (mine > detailShown && (pod ? keyOf(pod) : null) === view.selected) {
    detailShown = mine;
    view.detail = detail;
    redraw();
  }
}

function adopt(state) {
  view.state = {...state, pods: state.pods ?? [], nodes: state.nodes ?? []};
  const pods = view.state.pods;
  const added = view.knownPods && pods.find((pod) => !view.knownPods.has(keyOf(pod)));
  if (added) {
    view.knownPods = null;
  }
  select(added || selectedPod() || pods.find((pod) => pod.state !== 'Bound'));
}

let timer;
let turn = 0;
let stateTag = '';
export async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const reply = await api('GET', 'state', undefined, {'If-None-Match': stateTag});
    const state = reply.ok && (await reply.json());
    if (mine !== turn) {
      return;
    }
    view.offline = '';
    if (state) {
      stateTag = reply.headers.get('ETag');
      adopt(state);
    }
  } catch (error) {
    view.offline = `The server does not answer: ${error.message}`;
  }
  redraw();
  if (mine === turn) {
    timer = setTimeout(refresh, view.state.busy ? 200 : 1500);
  }
}
