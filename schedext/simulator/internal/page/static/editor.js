// The dialog in which YAML is typed.
import {$, el} from './dom.js';
import {api, keyOf, refresh, view} from './store.js';
import {nodeTemplates, podTemplates} from './templates.js';

const anyYAML = 'Or paste any nodes, pods, workloads and PriorityClasses, such as the output of kubectl get -o yaml.';

// Each editor keeps its draft until that is applied or discarded. original is the text before any typing.
export const editors = {
  pods: {title: 'Add pods', hint: anyYAML, method: 'POST', path: 'objects', templates: podTemplates},
  nodes: {title: 'Add nodes', hint: anyYAML, method: 'POST', path: 'objects', templates: nodeTemplates},
  config: {
    title: 'Scheduler configuration',
    hint: 'Applying it schedules every pod again.',
    method: 'PUT',
    path: 'config',
  },
};
let current;

const hasDraft = (editor) => editor.draft !== editor.original;

function freeName(prefix) {
  const stem = (object) => object.name.split('-').slice(0, 2).join('-');
  const taken = new Set([...view.state.pods, ...view.state.nodes].map(stem));
  let n = 1;
  while (taken.has(`${prefix}-${n}`)) {
    n++;
  }
  return `${prefix}-${n}`;
}

const templateText = () => current.templates[$('template').value](freeName);

function startAfresh() {
  // A textarea turns CRLF into LF, which must not count as typing.
  $('text').value = current.templates ? templateText() : view.state.config;
  current.original = $('text').value;
  current.basedOn = view.state.configTag;
  keepDraft();
  showError('');
}

function keepDraft() {
  current.draft = $('text').value;
  $('discard').hidden = !hasDraft(current);
}

function showError(message) {
  $('editor-error').hidden = !message;
  $('editor-error').textContent = message;
}

export function openEditor(editor) {
  current = editor;
  $('editor-title').textContent = editor.title;
  $('editor-hint').textContent = view.state.readOnly ? 'The extenders that are recorded.' : editor.hint;
  $('template-label').hidden = !editor.templates;
  $('template').replaceChildren(...Object.keys(editor.templates ?? {}).map((name) => el('option', name)));
  $('text').readOnly = view.state.readOnly;
  if (hasDraft(editor)) {
    $('text').value = editor.draft;
    keepDraft();
    showError('');
  } else {
    startAfresh();
  }
  $('editor').showModal();
  $('text').setSelectionRange(0, 0);
}

// chooseTemplate adds the template below a draft, and otherwise replaces the text.
function chooseTemplate() {
  keepDraft();
  if (!hasDraft(current)) {
    startAfresh();
    return;
  }
  const kept = `${current.draft.trimEnd()}\n---\n`;
  $('text').value = kept + templateText();
  keepDraft();
  showLine(kept.split('\n').length);
}

function showLine(line) {
  const text = $('text');
  const lines = text.value.split('\n');
  const start = lines.slice(0, line - 1).reduce((sum, earlier) => sum + earlier.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[line - 1] ?? '').length);
  text.scrollTop = line * parseFloat(getComputedStyle(text).lineHeight) - text.clientHeight / 2;
}

async function reportConflict(error) {
  await refresh();
  current.basedOn = view.state.configTag;
  showError(`Conflict: ${error.message}. Apply again to overwrite that change, or discard your draft to see it.`);
}

async function apply() {
  if (view.state.readOnly || $('apply').ariaBusy) {
    return;
  }
  const editor = current;
  keepDraft();
  view.knownPods = editor === editors.pods ? new Set(view.state.pods.map(keyOf)) : null;
  $('apply').ariaBusy = 'true';
  try {
    await api(editor.method, editor.path, editor.draft, editor === editors.config ? {'If-Match': editor.basedOn} : {});
    editor.original = editor.draft;
    $('editor').close();
    await refresh();
  } catch (error) {
    if (error.status === 412) {
      await reportConflict(error);
    } else {
      showError(error.message.replaceAll(/^manifest:(\d+)/gm, 'line $1'));
      const [, line] = $('editor-error').textContent.match(/\bline (\d+)/) ?? [];
      showLine(Number(line ?? 1));
    }
  }
  $('apply').ariaBusy = null;
}

$('text').oninput = keepDraft;
$('template').onchange = chooseTemplate;
$('discard').onclick = startAfresh;
$('apply').onclick = apply;
$('cancel').onclick = () => $('editor').close();
$('editor').onkeydown = (event) => {
  keepDraft();
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
    apply();
  }
};
