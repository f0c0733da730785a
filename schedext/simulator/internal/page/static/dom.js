// Names and reasons come from files and extenders, so nothing here parses HTML.
export const $ = (id) => document.getElementById(id);

// el('button.small', {onclick}, 'text', child…)
export function el(spec, ...parts) {
  const [tag, ...classes] = spec.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat()) {
    if (part?.constructor === Object) Object.assign(node, part);
    else if (part) node.append(part);
  }
  return node;
}

export const count = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;

const tones = ['Scheduled', 'Unschedulable', 'Preempted', 'Failed', 'arm64', 'amd64'];
export const tag = (text) => el(`span.tag.${tones.includes(text) ? text : ''}`, text);

// segments are [fraction, class].
export function bar(label, value, segments, winner) {
  const fills = segments.map(([fraction, kind = '']) => {
    const fill = el(`i.${kind}`);
    fill.style.width = `${100 * Math.max(0, Math.min(1, fraction || 0))}%`;
    return fill;
  });
  return el(
    `div.bar.${winner ? 'winner' : ''}`,
    el('span.name', {title: label}, label),
    el('span.track', fills),
    el('span', String(value)),
  );
}

// paged draws the first few items and a button for more. limit.shown outlives a redraw.
export function paged(container, items, limit, draw) {
  const more = el(
    'button.more.small',
    {
      onclick() {
        const from = limit.shown;
        limit.shown += 100;
        paged(container, items, limit, draw);
        const next = container.children[from];
        (container.querySelector(':scope > .more') && !next.matches('button')
          ? container.lastChild
          : (next.querySelector('button') ?? next)
        ).focus();
      },
    },
    `${(items.length - limit.shown).toLocaleString('en')} more`,
  );
  container.replaceChildren(...items.slice(0, limit.shown).map(draw), ...(items.length > limit.shown ? [more] : []));
  return container;
}

// redraw keeps the keyboard's place.
export function redraw(draw) {
  const key = document.activeElement?.focusKey;
  draw();
  if (key && document.activeElement === document.body) {
    ([...document.querySelectorAll('button, summary')].find((e) => e.focusKey === key) ?? $('detail')).focus({
      preventScroll: true,
    });
  }
}
