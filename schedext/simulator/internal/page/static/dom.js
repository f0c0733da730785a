// Names and reasons come from files and extenders, so nothing here parses HTML.
export const $ = (id) => document.getElementById(id);

// el makes an element: el('button.small', {onclick}, 'text', child, …).
// The property "key" tells an element from its siblings when it is drawn again.
export function el(spec, ...parts) {
  const [tag, ...classes] = spec.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat()) {
    if (part?.constructor === Object) {
      Object.assign(node, part);
    } else if (part) {
      node.append(part);
    }
  }
  return node;
}

// render makes a container's children look like the given ones. It keeps the elements that are
// already there, and with them the focus, the scroll position, selected text and open details.
export function render(container, children) {
  const identities = (nodes) => {
    const seen = new Map();
    return nodes.map((node) => {
      const kind = `${node.nodeName} ${node.key ?? node.id ?? ''}`;
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return `${kind} ${seen.get(kind)}`;
    });
  };
  const present = [...container.childNodes];
  const byIdentity = new Map(identities(present).map((identity, i) => [identity, present[i]]));
  const wanted = children.filter(Boolean);
  const result = identities(wanted).map((identity, i) => {
    const old = byIdentity.get(identity);
    byIdentity.delete(identity);
    return old ? update(old, wanted[i]) : wanted[i];
  });
  for (const unused of byIdentity.values()) {
    unused.remove();
  }
  const focused = document.activeElement;
  result.forEach((node, i) => {
    if (container.childNodes[i] !== node) {
      container.insertBefore(node, container.childNodes[i] ?? null);
    }
  });
  if (focused !== document.activeElement) {
    focused.focus({preventScroll: true}); // moving an element takes its focus
  }
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) {
      old.data = fresh.data;
    }
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === 'open' || old.getAttribute(name) === fresh.getAttribute(name)) {
      continue;
    }
    if (name === 'style') {
      old.style.width = fresh.style.width; // the page's policy forbids setting the attribute
    } else if (fresh.hasAttribute(name)) {
      old.setAttribute(name, fresh.getAttribute(name));
    } else {
      old.removeAttribute(name);
    }
  }
  old.onclick = fresh.onclick;
  render(old, [...fresh.childNodes]);
  return old;
}
