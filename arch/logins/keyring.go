package logins

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/imageref"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
)

// pattern is a key of a Docker config, or an entry of matchImages.
type pattern struct {
	labels     []string // of the host; each may hold "*"
	port, path string
	key        string // without scheme or API version
}

func parsePattern(key string) pattern {
	key = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(key), "https://"), "http://")
	host, rest, _ := strings.Cut(key, "/")
	if strings.HasPrefix(rest+"/", "v1/") || strings.HasPrefix(rest+"/", "v2/") {
		rest = strings.TrimPrefix(rest[2:], "/")
	}
	host = imageref.CanonicalHost(host)
	p := pattern{path: rest, key: host + "/" + rest}
	p.labels, p.port = splitHost(host)
	return p
}

func splitHost(hostPort string) (labels []string, port string) {
	if host, port, err := net.SplitHostPort(hostPort); err == nil {
		return strings.Split(host, "."), port
	}
	return strings.Split(strings.Trim(hostPort, "[]"), "."), ""
}

// matches follows the kubelet: the same port, as many labels, each matching, and
// the path as a plain prefix.
func (p pattern) matches(ref imageref.Ref) bool {
	labels, port := splitHost(ref.Host)
	return port == p.port && strings.HasPrefix(ref.Repository, p.path) &&
		slices.EqualFunc(p.labels, labels, func(glob, label string) bool {
			ok, _ := path.Match(glob, label) // a malformed pattern matches nothing
			return ok
		})
}

type keyring []login

type login struct {
	pattern
	credential arch.Credential
}

// lookUp returns the logins for an image, in the order in which to try them.
func (k keyring) lookUp(image string) []arch.Credential { return k.matching(image).credentials() }

func (k keyring) matching(image string) keyring {
	if len(k) == 0 {
		return nil
	}
	ref, err := imageref.Parse(image)
	if err != nil {
		return nil // the resolver reports it
	}
	var matches keyring
	for _, l := range k {
		if l.matches(ref) {
			matches = append(matches, l)
		}
	}
	return matches
}

// credentials orders logins as the kubelet does, by key in reverse, which puts a
// longer path before a shorter one and a name before a wildcard.
func (k keyring) credentials() []arch.Credential {
	sorted := slices.Clone(k)
	slices.SortStableFunc(sorted, func(a, b login) int { return cmp.Compare(b.key, a.key) })
	var credentials []arch.Credential
	for _, l := range sorted {
		credentials = append(credentials, l.credential)
	}
	return credentials
}

// authEntry is a value of a Docker config's "auths", or of a plug-in's "auth".
type authEntry struct {
	Username      string `json:"username"`
	Password      string `json:"password"`
	Auth          string `json:"auth"`
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// newKeyring keeps the good entries beside an error for a bad one.
func newKeyring(entries map[string]authEntry) (k keyring, err error) {
	keys := make([]string, 0, len(entries))
	for key := range entries {
		keys = append(keys, key)
	}
	slices.Sort(keys) // the order is part of the cache's key
	for _, key := range keys {
		e := entries[key]
		c := arch.Credential{Username: e.Username, Password: e.Password, IdentityToken: e.IdentityToken, RegistryToken: e.RegistryToken}
		if e.Auth != "" {
			text, bad := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(e.Auth), "="))
			var ok bool
			c.Username, c.Password, ok = strings.Cut(string(text), ":")
			if bad != nil || !ok {
				err = errors.New(`an "auth" value is not USER:PASSWORD in base64`)
				continue
			}
		}
		l := login{parsePattern(key), c}
		if l.size() > maxLoginBytes {
			err = fmt.Errorf("a login is larger than the limit of %d KiB", maxLoginBytes>>10)
		} else if c != (arch.Credential{}) {
			k = append(k, l)
		}
	}
	return k, err
}

// size is about the memory that the login takes.
func (l login) size() int {
	const fixed, perLabel = 160, 16
	c := l.credential
	return fixed + 2*len(l.key) + perLabel*len(l.labels) + len(c.Username) + len(c.Password) + len(c.IdentityToken) + len(c.RegistryToken)
}

// dockerConfig is config.json, and a kubernetes.io/dockerconfigjson Secret.
type dockerConfig struct {
	Auths       map[string]authEntry `json:"auths"`
	CredsStore  string               `json:"credsStore"`
	CredHelpers map[string]string    `json:"credHelpers"`
}

// unmarshal drops encoding/json's message, which can quote the document.
func unmarshal[T any](text []byte, into *T) error {
	err := json.Unmarshal(text, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON", textfile.Line(text, syntax.Offset-1))
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d has a value of the wrong type", textfile.Line(text, wrong.Offset-1))
	}
	if err != nil {
		return errors.New("it holds a value that cannot be read")
	}
	return nil
}
