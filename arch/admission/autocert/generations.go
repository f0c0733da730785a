package autocert

import (
	"crypto/tls"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubemoor/kubemoor/internal/serving/certs"
)

// A generation is a certificate with an authority of its own, whose key is thrown
// away. In the Secret it is the keys EXPIRY.ca.crt, EXPIRY.tls.crt and EXPIRY.tls.key.
//
// Halfway through its life the next one is made and trusted, at three quarters the
// next one is served, and at its end it is dropped. So whatever a replica serves has
// long been trusted, and stays so.
type generation struct {
	authority []byte
	pair      certs.Pair
	parsed    *tls.Certificate
}

// generations are in order of expiry.
type generations []generation

var ownKey = regexp.MustCompile(`^\d+\.(ca\.crt|tls\.crt|tls\.key)$`)

func (g generation) left() time.Duration { return time.Until(g.parsed.Leaf.NotAfter) }

// load leaves out what is expired, broken, or for other hosts.
func load(data map[string][]byte, hosts []string) (all generations) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		id, ok := strings.CutSuffix(key, ".ca.crt")
		g := generation{authority: data[key], pair: certs.Pair{Cert: data[id+".tls.crt"], Key: data[id+".tls.key"]}}
		parsed, err := g.pair.TLS()
		g.parsed = &parsed
		if ok && err == nil && g.left() > 0 &&
			!slices.ContainsFunc(hosts, func(host string) bool { return parsed.Leaf.VerifyHostname(host) != nil }) {
			all = append(all, g)
		}
	}
	return all
}

func (all generations) renewed(validity time.Duration, hosts []string) (generations, error) {
	if len(all) > 0 && all[len(all)-1].left() > validity/2 {
		return all, nil
	}
	authority, err := certs.NewAuthority(fmt.Sprint("kubemoor ", time.Now().Unix()), validity)
	if err != nil {
		return nil, err
	}
	pair, err := authority.Issue(validity, hosts...)
	if err != nil {
		return nil, err
	}
	parsed, err := pair.TLS()
	return append(all, generation{authority.Cert, pair, &parsed}), err
}

// store returns the Secret's new data, with any keys that are not its own.
func (all generations) store(old map[string][]byte) map[string][]byte {
	data := map[string][]byte{}
	for key, value := range old {
		if !ownKey.MatchString(key) {
			data[key] = value
		}
	}
	for _, g := range all {
		id := fmt.Sprint(g.parsed.Leaf.NotAfter.Unix())
		data[id+".ca.crt"] = g.authority
		data[id+".tls.crt"] = g.pair.Cert
		data[id+".tls.key"] = g.pair.Key
	}
	return data
}

func (all generations) bundle() (pem []byte) {
	for _, g := range all {
		pem = append(pem, g.authority...)
	}
	return pem
}

// serving is the oldest with a quarter of its life left; after renewed there is one.
func (all generations) serving(validity time.Duration) *tls.Certificate {
	for _, g := range all[:len(all)-1] {
		if g.left() > validity/4 {
			return g.parsed
		}
	}
	return all[len(all)-1].parsed
}
