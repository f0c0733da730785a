package placement

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/kubemoor/kubemoor/arch/internal/imageref"
)

// glob is a text in which * stands for any text.
type glob struct {
	text string
	// parts are what stands between the stars.
	parts []string
}

func newGlob(text string) glob { return glob{text, strings.Split(text, "*")} }

func (g glob) matches(text string) bool {
	if len(g.parts) == 1 {
		return text == g.text
	}
	last := len(g.parts) - 1
	rest, ok := strings.CutPrefix(text, g.parts[0])
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, g.parts[i])
	}
	return ok && strings.HasSuffix(rest, g.parts[last])
}

// reference is an image's name in its long form, with both the tag and the digest if it has them.
type reference struct{ name, tag, digest string }

func parseReference(image string) (reference, bool) {
	ref, err := imageref.Parse(image)
	if err != nil {
		return reference{}, false
	}
	_, tag, _ := splitReference(image)
	if tag == "" {
		tag = ref.Tag // "latest", unless there is a digest
	}
	return reference{ref.Name(), tag, ref.Digest}, true
}

func splitReference(text string) (name, tag, digest string) {
	name, digest, _ = strings.Cut(text, "@")
	colon := strings.LastIndex(name, ":")
	if colon > strings.LastIndex(name, "/") { // an earlier one is a port's
		return name[:colon], name[colon+1:], digest
	}
	return name, "", digest
}

// imagePattern is an [Image].Match.
type imagePattern struct {
	// prefix is what every match begins with, which is quicker to test than name.
	prefix      string
	name        *regexp.Regexp
	tag, digest glob
}

var patternForm = regexp.MustCompile(`^[\w*.:\[\]-]+(/[a-z0-9_*.-]+)*(:[\w*.-]+)?(@[\w*:+.-]+)?$`)

func parsePattern(text string) (imagePattern, error) {
	if len(text) > 512 || !patternForm.MatchString(text) {
		return imagePattern{}, errors.New("it is not an image's name, such as registry.example/shop/* or nginx:1.*")
	}
	name, tag, digest := splitReference(text)
	names := longNames(name)
	p := imagePattern{tag: newGlob(cmp.Or(tag, "*")), digest: newGlob(cmp.Or(digest, "*"))}
	if len(names) == 1 {
		p.prefix, _, _ = strings.Cut(names[0], "*")
	}
	for i := range names {
		names[i] = nameExpression(names[i])
	}
	var err error
	p.name, err = regexp.Compile("^(" + strings.Join(names, "|") + ")$")
	return p, err
}

// longNames completes a short Docker Hub name. A first part that is only a star may be a host or an account.
func longNames(name string) []string {
	first, rest, hasPath := strings.Cut(name, "/")
	isHost := hasPath && (strings.ContainsAny(first, ".:") || first == "localhost")
	switch {
	case strings.Trim(first, "*") == "":
		return []string{name, imageref.DockerHub + "/" + name}
	case !isHost:
		first = imageref.DockerHub
		rest = name
	}
	host := imageref.CanonicalHost(first)
	if host == imageref.DockerHub && !strings.Contains(rest, "/") && strings.Trim(rest, "*") != "" {
		rest = "library/" + rest
	}
	return []string{host + "/" + rest}
}

func nameExpression(name string) string {
	if name == "*" || strings.HasSuffix(name, "/*") {
		name += "*"
	}
	return strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`).Replace(regexp.QuoteMeta(name))
}

func (p *imagePattern) matches(ref reference) bool {
	return strings.HasPrefix(ref.name, p.prefix) && p.tag.matches(ref.tag) && p.digest.matches(ref.digest) && p.name.MatchString(ref.name)
}
